#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/sigmoid.h>

namespace fusebench::reference {

inline at::Tensor linear_sigmoid_scale_residual(const at::Tensor& x, const at::Tensor& weight,
                                                const at::Tensor& bias) {
  const auto y = at::linear(x, weight, bias);
  return at::sigmoid(y) * 2 + y;
}

}  // namespace fusebench::reference
