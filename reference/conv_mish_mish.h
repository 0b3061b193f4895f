#pragma once

#include <ATen/ops/conv2d.h>
#include <ATen/ops/mish.h>

namespace fusebench::reference {

inline at::Tensor conv_mish_mish(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias) {
  const auto y = at::conv2d(x, weight, bias);
  return at::mish(at::mish(y));
}

}  // namespace fusebench::reference
