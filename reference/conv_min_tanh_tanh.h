#pragma once

#include <ATen/ops/conv2d.h>
#include <ATen/ops/min.h>
#include <ATen/ops/tanh.h>

namespace fusebench::reference {

inline at::Tensor conv_min_tanh_tanh(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias) {
  const auto y = at::conv2d(x, weight, bias);
  return at::tanh(at::tanh(std::get<0>(at::min(y, 1, /*keepdim=*/true))));
}

}  // namespace fusebench::reference
