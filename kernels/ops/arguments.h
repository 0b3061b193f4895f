// Checks a computation's arguments and works out its result's shape. Sizes may be symbolic.
#pragma once

#include "kernels/ops/fused.h"

namespace fusebench::ops {

// What the op's schema calls the optional tensors, for error messages.
struct ArgumentNames {
  const char* op = "fused";
  const char* bias = "bias";
  const char* parameter = "parameter";
};

// Throws an error that names the argument at fault.
void check_arguments(const Layer& layer, const Stages& stages, const Operands& operands,
                     const ArgumentNames& names = {});

c10::SymDimVector output_sizes(const Layer& layer, const Operands& operands);

// As for libtorch's own layers: channels-last if a convolution's input or weight is.
at::MemoryFormat output_format(const Layer& layer, const Operands& operands);

at::Tensor empty_output(const Layer& layer, const Operands& operands);

// The dimension of the result that the bias runs along.
inline int64_t channel_dimension(const Layer& layer, const at::Tensor& result) {
  return result.dim() - (layer.is_convolution() ? 3 : 1);
}

}  // namespace fusebench::ops
