#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/hardtanh.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/sigmoid.h>
#include <ATen/ops/tanh.h>

namespace fusebench::reference {

inline at::Tensor linear_add_swish_tanh_gelu(const at::Tensor& x, const at::Tensor& weight,
                                             const at::Tensor& bias, const at::Tensor& p) {
  const auto y = at::linear(x, weight, bias);
  const auto z = y + p;
  return at::hardtanh(at::gelu(at::tanh(z * at::sigmoid(z))), -1, 1);
}

}  // namespace fusebench::reference
