#pragma once

#include <ATen/ops/conv_transpose3d.h>
#include <ATen/ops/max_pool3d.h>
#include <ATen/ops/sum.h>

namespace fusebench::reference {

inline at::Tensor conv3d_transpose_max_pool_sum(const at::Tensor& x, const at::Tensor& weight,
                                                const at::Tensor& bias) {
  const auto y = at::conv_transpose3d(x, weight, bias, /*stride=*/2, /*padding=*/2);
  return at::sum(at::max_pool3d(at::max_pool3d(y, 2), 3), 1, /*keepdim=*/true);
}

}  // namespace fusebench::reference
