#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/relu.h>

namespace fusebench::reference {

inline at::Tensor conv_relu_add(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias,
                                const at::Tensor& p) {
  const auto y = at::conv2d(x, weight, bias);
  return at::relu(y) + p;
}

}  // namespace fusebench::reference
