#pragma once

#include <ATen/ops/avg_pool3d.h>
#include <ATen/ops/batch_norm.h>
#include <ATen/ops/conv_transpose3d.h>

namespace fusebench::reference {

inline at::Tensor conv3d_transpose_batch_norm_avg_pool(const at::Tensor& x, const at::Tensor& weight,
                                                       const at::Tensor& bias, const at::Tensor& gain,
                                                       const at::Tensor& shift, const at::Tensor& mean,
                                                       const at::Tensor& variance) {
  const auto y = at::conv_transpose3d(x, weight, bias, /*stride=*/2, /*padding=*/1);
  const auto z = at::batch_norm(y, gain, shift, mean, variance, /*training=*/true, /*momentum=*/0.1,
                                /*eps=*/1e-5, /*cudnn_enabled=*/true);
  return at::avg_pool3d(at::avg_pool3d(z, 2), 2);
}

}  // namespace fusebench::reference
