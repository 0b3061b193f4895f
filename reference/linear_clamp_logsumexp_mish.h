#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/clamp.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/logsumexp.h>
#include <ATen/ops/mish.h>

namespace fusebench::reference {

inline at::Tensor linear_clamp_logsumexp_mish(const at::Tensor& x, const at::Tensor& weight,
                                              const at::Tensor& bias) {
  const auto y = at::linear(x, weight, bias);
  const auto scaled = y * 2;
  const auto z = at::logsumexp(at::clamp(scaled + scaled, -10, 10), 1, /*keepdim=*/true);
  return z * at::mish(z);
}

}  // namespace fusebench::reference
