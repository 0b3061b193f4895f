// The computations behind the ops, below autograd, for CPU, CUDA and meta tensors with checked arguments.
#pragma once

#include <tuple>

#include "kernels/ops/fused.h"

namespace fusebench::ops {

at::Tensor compute_forward(const Layer& layer, const Stages& stages, const Operands& operands);

// The gradient by the layer's result, and 2 x channels sums: the gradients by the bias and by the parameter.
// `saved` is the op's output or the chain's input, as make_derivative() says.
std::tuple<at::Tensor, at::Tensor> compute_epilogue_backward(const Layer& layer, const Stages& stages,
                                                             const at::Tensor& upstream,
                                                             const at::Tensor& saved,
                                                             const at::Tensor& parameter);

}  // namespace fusebench::ops
