#pragma once

#include <ATen/ops/clamp.h>
#include <ATen/ops/conv3d.h>
#include <ATen/ops/dropout.h>
#include <ATen/ops/group_norm.h>
#include <ATen/ops/minimum.h>
#include <ATen/ops/scalar_tensor.h>

namespace fusebench::reference {

inline at::Tensor conv3d_group_norm_min_clamp(const at::Tensor& x, const at::Tensor& weight,
                                              const at::Tensor& bias, const at::Tensor& gain,
                                              const at::Tensor& shift, int64_t groups) {
  const auto y = at::conv3d(x, weight, bias);
  const auto z = at::minimum(at::group_norm(y, groups, gain, shift), at::scalar_tensor(0, y.options()));
  return at::dropout(at::clamp(z, 0, 1), 0.2, /*train=*/false);
}

}  // namespace fusebench::reference
