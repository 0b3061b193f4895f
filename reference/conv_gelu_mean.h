#pragma once

#include <ATen/ops/adaptive_avg_pool2d.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/gelu.h>

namespace fusebench::reference {

inline at::Tensor conv_gelu_mean(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias) {
  const auto y = at::conv2d(x, weight, bias);
  return at::adaptive_avg_pool2d(at::gelu(y), {1, 1}).squeeze(-1).squeeze(-1);
}

}  // namespace fusebench::reference
