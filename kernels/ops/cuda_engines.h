// Chooses among the CUDA engines that do a layer and its epilogue in one kernel.
#pragma once

#if FUSEBENCH_HAS_CUDA

#include <optional>
#include <string_view>

#include "kernels/cuda/pointwise.h"
#include "kernels/ops/fused.h"

namespace fusebench::ops {

struct EngineResult {
  at::Tensor output;
  std::string_view engine;
};

// Empty if no engine takes the problem, or if the library's product would be faster.
std::optional<EngineResult> run_single_kernel(const Layer& layer, const Stages& stages,
                                              const Operands& operands);

cudaStream_t current_stream();

}  // namespace fusebench::ops

#endif
