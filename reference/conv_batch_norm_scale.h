#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/batch_norm.h>
#include <ATen/ops/conv2d.h>

namespace fusebench::reference {

inline at::Tensor conv_batch_norm_scale(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias,
                                        const at::Tensor& gain, const at::Tensor& shift,
                                        const at::Tensor& mean, const at::Tensor& variance) {
  const auto y = at::conv2d(x, weight, bias);
  return at::batch_norm(y, gain, shift, mean, variance, /*training=*/true, /*momentum=*/0.1, /*eps=*/1e-5,
                        /*cudnn_enabled=*/true) *
         2;
}

}  // namespace fusebench::reference
