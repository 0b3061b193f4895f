#pragma once

#include <ATen/ops/conv3d.h>
#include <ATen/ops/mish.h>
#include <ATen/ops/tanh.h>

namespace fusebench::reference {

inline at::Tensor conv3d_mish_tanh(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias) {
  const auto y = at::conv3d(x, weight, bias);
  return at::tanh(at::mish(y));
}

}  // namespace fusebench::reference
