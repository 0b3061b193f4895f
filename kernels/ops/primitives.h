// The two internal ops that autograd is built from. As ops they can be traced, so torch.compile sees through
// both passes of every model.
#pragma once

#include <tuple>

#include "kernels/epilogue/chain.h"
#include "kernels/ops/fused.h"

namespace fusebench::ops {

using OptionalTensor = c10::optional<at::Tensor>;

inline at::Tensor or_undefined(const OptionalTensor& tensor) { return tensor.value_or(at::Tensor()); }
inline OptionalTensor if_defined(const at::Tensor& tensor) {
  return tensor.defined() ? OptionalTensor(tensor) : OptionalTensor();
}

// A layer and its stages as the lists that an op can take.
struct Recipe {
  std::vector<int64_t> structure;
  std::vector<double> constants;
};

Recipe encode(const Layer& layer, const Stages& stages);
std::pair<Layer, Stages> decode(const Recipe& recipe);

// fusebench::_fused and fusebench::_epilogue_backward, through the dispatcher. See compute.h.
at::Tensor call_fused(const Recipe& recipe, const Operands& operands);
std::tuple<at::Tensor, at::Tensor> call_epilogue_backward(const Recipe& recipe, const at::Tensor& upstream,
                                                          const at::Tensor& saved,
                                                          const at::Tensor& parameter);

}  // namespace fusebench::ops
