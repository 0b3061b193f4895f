#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/linear.h>

namespace fusebench::reference {

inline at::Tensor linear_scale_residual(const at::Tensor& x, const at::Tensor& weight,
                                        const at::Tensor& bias) {
  const auto y = at::linear(x, weight, bias);
  const auto residual = y.clone().detach();
  return y * 0.5 + residual;
}

}  // namespace fusebench::reference
