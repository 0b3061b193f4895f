#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/leaky_relu.h>
#include <ATen/ops/linear.h>

namespace fusebench::reference {

inline at::Tensor linear_scale_leaky_relu(const at::Tensor& x, const at::Tensor& weight,
                                          const at::Tensor& bias) {
  const auto y = at::linear(x, weight, bias);
  return at::leaky_relu(y * 2, 0.1);
}

}  // namespace fusebench::reference
