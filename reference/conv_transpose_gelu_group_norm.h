#pragma once

#include <ATen/ops/conv_transpose2d.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/group_norm.h>

namespace fusebench::reference {

inline at::Tensor conv_transpose_gelu_group_norm(const at::Tensor& x, const at::Tensor& weight,
                                                 const at::Tensor& bias, const at::Tensor& gain,
                                                 const at::Tensor& shift, int64_t groups) {
  const auto y = at::conv_transpose2d(x, weight, bias);
  return at::group_norm(at::gelu(y), groups, gain, shift);
}

}  // namespace fusebench::reference
