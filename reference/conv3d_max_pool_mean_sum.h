#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/adaptive_avg_pool3d.h>
#include <ATen/ops/conv3d.h>
#include <ATen/ops/max_pool3d.h>
#include <ATen/ops/sum.h>

namespace fusebench::reference {

inline at::Tensor conv3d_max_pool_mean_sum(const at::Tensor& x, const at::Tensor& weight,
                                           const at::Tensor& bias, const at::Tensor& p) {
  const auto y = at::conv3d(x, weight, bias);
  const auto z = at::adaptive_avg_pool3d(at::max_pool3d(y / 2, 2), {1, 1, 1});
  return at::sum(z + p, 1);
}

}  // namespace fusebench::reference
