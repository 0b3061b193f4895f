#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/sigmoid.h>

namespace fusebench::reference {

inline at::Tensor linear_swish_scale(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias) {
  const auto y = at::linear(x, weight, bias);
  return y * at::sigmoid(y) * 2;
}

}  // namespace fusebench::reference
