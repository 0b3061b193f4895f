#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/logsumexp.h>
#include <ATen/ops/mean.h>

namespace fusebench::reference {

inline at::Tensor linear_mean_gelu_residual(const at::Tensor& x, const at::Tensor& weight,
                                            const at::Tensor& bias, const at::Tensor& p) {
  const auto y = at::linear(x, weight, bias);
  const auto z = at::logsumexp(at::mean(y - p, 1, /*keepdim=*/true), 1, /*keepdim=*/true);
  return at::gelu(z) + x.clone().detach();
}

}  // namespace fusebench::reference
