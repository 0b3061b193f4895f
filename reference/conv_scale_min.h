#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/min.h>

namespace fusebench::reference {

inline at::Tensor conv_scale_min(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias) {
  const auto y = at::conv2d(x, weight, bias);
  return std::get<0>(at::min(y * 2, 1, /*keepdim=*/true));
}

}  // namespace fusebench::reference
