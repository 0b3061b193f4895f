#pragma once

#include <ATen/ops/conv3d.h>
#include <ATen/ops/min.h>
#include <ATen/ops/softmax.h>

namespace fusebench::reference {

inline at::Tensor conv3d_min_softmax(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias) {
  const auto y = at::conv3d(x, weight, bias);
  return at::softmax(std::get<0>(at::min(y, 2)), 1);
}

}  // namespace fusebench::reference
