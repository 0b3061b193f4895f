#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/adaptive_avg_pool3d.h>
#include <ATen/ops/clamp.h>
#include <ATen/ops/conv_transpose3d.h>
#include <ATen/ops/max_pool3d.h>

namespace fusebench::reference {

inline at::Tensor conv3d_transpose_max_pool_mean_clamp(const at::Tensor& x, const at::Tensor& weight,
                                                       const at::Tensor& bias) {
  const auto y = at::conv_transpose3d(x, weight, bias, /*stride=*/2, /*padding=*/1);
  return at::clamp(at::adaptive_avg_pool3d(at::max_pool3d(y * 0.5, 2), {1, 1, 1}), 0, 1);
}

}  // namespace fusebench::reference
