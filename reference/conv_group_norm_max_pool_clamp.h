#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/clamp.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/group_norm.h>
#include <ATen/ops/max_pool2d.h>

namespace fusebench::reference {

inline at::Tensor conv_group_norm_max_pool_clamp(const at::Tensor& x, const at::Tensor& weight,
                                                 const at::Tensor& bias, const at::Tensor& gain,
                                                 const at::Tensor& shift, const at::Tensor& p,
                                                 int64_t groups) {
  const auto y = at::conv2d(x, weight, bias);
  return at::clamp(at::max_pool2d(at::group_norm(y, groups, gain, shift) * p, 4), 0, 1);
}

}  // namespace fusebench::reference
