#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/group_norm.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/sigmoid.h>

namespace fusebench::reference {

inline at::Tensor linear_group_norm_swish_multiply(const at::Tensor& x, const at::Tensor& weight,
                                                   const at::Tensor& bias, const at::Tensor& gain,
                                                   const at::Tensor& shift, const at::Tensor& p,
                                                   int64_t groups) {
  const auto y = at::linear(x, weight, bias);
  const auto z = at::group_norm(y, groups, gain, shift);
  const auto gated = z * at::sigmoid(z) * p;
  return gated * at::sigmoid(gated);
}

}  // namespace fusebench::reference
