#pragma once

#include <ATen/ops/conv3d.h>
#include <ATen/ops/group_norm.h>
#include <ATen/ops/mean.h>

namespace fusebench::reference {

inline at::Tensor conv3d_group_norm_mean(const at::Tensor& x, const at::Tensor& weight,
                                         const at::Tensor& bias, const at::Tensor& gain,
                                         const at::Tensor& shift, int64_t groups) {
  const auto y = at::conv3d(x, weight, bias);
  return at::mean(at::group_norm(y, groups, gain, shift), {1, 2, 3, 4});
}

}  // namespace fusebench::reference
