#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/avg_pool3d.h>
#include <ATen/ops/conv_transpose3d.h>

namespace fusebench::reference {

inline at::Tensor conv3d_transpose_scale_avg_pool_add(const at::Tensor& x, const at::Tensor& weight,
                                                      const at::Tensor& bias, const at::Tensor& c,
                                                      const at::Tensor& p, const at::Tensor& d) {
  const auto y = at::conv_transpose3d(x, weight, bias, /*stride=*/2, /*padding=*/1);
  return (at::avg_pool3d(y * c, 2) + p) * d;
}

}  // namespace fusebench::reference
