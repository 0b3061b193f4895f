#pragma once

#include <ATen/ops/conv2d.h>
#include <ATen/ops/hardswish.h>
#include <ATen/ops/relu.h>

namespace fusebench::reference {

inline at::Tensor conv_hardswish_relu(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias) {
  const auto y = at::conv2d(x, weight, bias);
  return at::relu(at::hardswish(y));
}

}  // namespace fusebench::reference
