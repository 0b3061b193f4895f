#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/avg_pool1d.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/max.h>

namespace fusebench::reference {

inline at::Tensor linear_avg_pool_gelu_max(const at::Tensor& x, const at::Tensor& weight,
                                           const at::Tensor& bias) {
  const auto y = at::linear(x, weight, bias);
  const auto z = at::avg_pool1d(y.unsqueeze(1), 16).squeeze(1);
  return std::get<0>(at::max(at::gelu(z) * 2, 1));
}

}  // namespace fusebench::reference
