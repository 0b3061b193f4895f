#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/relu.h>

namespace fusebench::reference {

inline at::Tensor linear_subtract_scale_relu(const at::Tensor& x, const at::Tensor& weight,
                                             const at::Tensor& bias) {
  const auto y = at::linear(x, weight, bias);
  return at::relu((y - 2) * 1.5);
}

}  // namespace fusebench::reference
