#pragma once

#include <ATen/ops/group_norm.h>
#include <ATen/ops/hardtanh.h>
#include <ATen/ops/linear.h>

namespace fusebench::reference {

inline at::Tensor linear_group_norm_hardtanh(const at::Tensor& x, const at::Tensor& weight,
                                             const at::Tensor& bias, const at::Tensor& gain,
                                             const at::Tensor& shift, int64_t groups) {
  const auto y = at::linear(x, weight, bias);
  return at::hardtanh(at::group_norm(y, groups, gain, shift), -2, 2);
}

}  // namespace fusebench::reference
