#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/group_norm.h>
#include <ATen/ops/hardtanh.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/mish.h>

namespace fusebench::reference {

inline at::Tensor linear_hardtanh_mish_group_norm(const at::Tensor& x, const at::Tensor& weight,
                                                  const at::Tensor& bias, const at::Tensor& p,
                                                  const at::Tensor& gain, const at::Tensor& shift,
                                                  int64_t groups) {
  const auto y = at::linear(x, weight, bias);
  return at::group_norm(at::mish(at::hardtanh(y + p)), groups, gain, shift);
}

}  // namespace fusebench::reference
