#pragma once

#include <ATen/ops/conv_transpose2d.h>
#include <ATen/ops/hardtanh.h>
#include <ATen/ops/max_pool2d.h>
#include <ATen/ops/mean.h>
#include <ATen/ops/tanh.h>

namespace fusebench::reference {

inline at::Tensor conv_transpose_max_pool_mean_tanh(const at::Tensor& x, const at::Tensor& weight,
                                                    const at::Tensor& bias) {
  const auto y = at::conv_transpose2d(x, weight, bias, /*stride=*/1, /*padding=*/1);
  const auto z = at::hardtanh(at::max_pool2d(y, 2));
  return at::tanh(at::mean(z, {2, 3}, /*keepdim=*/true));
}

}  // namespace fusebench::reference
