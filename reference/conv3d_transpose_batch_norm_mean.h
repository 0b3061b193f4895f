#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/adaptive_avg_pool3d.h>
#include <ATen/ops/batch_norm.h>
#include <ATen/ops/conv_transpose3d.h>

namespace fusebench::reference {

inline at::Tensor conv3d_transpose_batch_norm_mean(const at::Tensor& x, const at::Tensor& weight,
                                                   const at::Tensor& bias, const at::Tensor& gain,
                                                   const at::Tensor& shift, const at::Tensor& mean,
                                                   const at::Tensor& variance) {
  const auto y = at::conv_transpose3d(x, weight, bias);
  const auto z = at::batch_norm(y * 2, gain, shift, mean, variance, /*training=*/true, /*momentum=*/0.1,
                                /*eps=*/1e-5, /*cudnn_enabled=*/true);
  return at::adaptive_avg_pool3d(z, {1, 1, 1});
}

}  // namespace fusebench::reference
