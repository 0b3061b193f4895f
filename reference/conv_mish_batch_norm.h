#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/batch_norm.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/softplus.h>
#include <ATen/ops/tanh.h>

namespace fusebench::reference {

inline at::Tensor conv_mish_batch_norm(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias,
                                       const at::Tensor& gain, const at::Tensor& shift,
                                       const at::Tensor& mean, const at::Tensor& variance) {
  const auto y = at::conv2d(x, weight, bias);
  const auto z = at::tanh(at::softplus(y)) * y;
  return at::batch_norm(z, gain, shift, mean, variance, /*training=*/true, /*momentum=*/0.1, /*eps=*/1e-5,
                        /*cudnn_enabled=*/true);
}

}  // namespace fusebench::reference
