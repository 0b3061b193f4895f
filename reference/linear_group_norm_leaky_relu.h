#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/group_norm.h>
#include <ATen/ops/leaky_relu.h>
#include <ATen/ops/linear.h>

namespace fusebench::reference {

inline at::Tensor linear_group_norm_leaky_relu(const at::Tensor& x, const at::Tensor& weight,
                                               const at::Tensor& bias, const at::Tensor& gain,
                                               const at::Tensor& shift, int64_t groups) {
  const auto y = at::linear(x, weight, bias);
  const auto z = at::leaky_relu(at::group_norm(y, groups, gain, shift), 0.01);
  return z + z;
}

}  // namespace fusebench::reference
