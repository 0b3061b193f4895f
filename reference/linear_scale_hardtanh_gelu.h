#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/hardtanh.h>
#include <ATen/ops/linear.h>

namespace fusebench::reference {

inline at::Tensor linear_scale_hardtanh_gelu(const at::Tensor& x, const at::Tensor& weight,
                                             const at::Tensor& bias) {
  const auto y = at::linear(x, weight, bias);
  return at::gelu(at::hardtanh(y * 0.5, -2, 2));
}

}  // namespace fusebench::reference
