#pragma once

#include <ATen/ops/batch_norm.h>
#include <ATen/ops/conv_transpose2d.h>
#include <ATen/ops/group_norm.h>
#include <ATen/ops/max_pool2d.h>
#include <ATen/ops/tanh.h>

namespace fusebench::reference {

inline at::Tensor conv_transpose_batch_norm_pool_group_norm(const at::Tensor& x, const at::Tensor& weight,
                                                            const at::Tensor& bias, const at::Tensor& gain,
                                                            const at::Tensor& shift, const at::Tensor& mean,
                                                            const at::Tensor& variance,
                                                            const at::Tensor& last_gain,
                                                            const at::Tensor& last_shift, int64_t groups) {
  const auto y = at::conv_transpose2d(x, weight, bias, /*stride=*/1, /*padding=*/1);
  const auto z = at::batch_norm(y, gain, shift, mean, variance, /*training=*/true, /*momentum=*/0.1,
                                /*eps=*/1e-5, /*cudnn_enabled=*/true);
  return at::group_norm(at::max_pool2d(at::tanh(z), 2), groups, last_gain, last_shift);
}

}  // namespace fusebench::reference
