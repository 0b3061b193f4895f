#pragma once

#include <ATen/ops/gelu.h>
#include <ATen/ops/leaky_relu.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/logsumexp.h>

namespace fusebench::reference {

inline at::Tensor linear_logsumexp_leaky_relu_gelu(const at::Tensor& x, const at::Tensor& weight,
                                                   const at::Tensor& bias) {
  const auto y = at::linear(x, weight, bias);
  const auto z = at::leaky_relu(at::leaky_relu(at::logsumexp(y, 1, /*keepdim=*/true), 0.01), 0.01);
  return at::gelu(at::gelu(z));
}

}  // namespace fusebench::reference
