#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/clamp.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/relu.h>

namespace fusebench::reference {

inline at::Tensor conv_relu_hardswish(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias) {
  const auto y = at::conv2d(x, weight, bias);
  const auto z = at::relu(y);
  return z * at::clamp((z + 3) / 6, 0, 1);
}

}  // namespace fusebench::reference
