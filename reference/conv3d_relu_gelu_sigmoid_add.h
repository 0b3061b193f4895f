#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/conv3d.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/leaky_relu.h>
#include <ATen/ops/relu.h>
#include <ATen/ops/sigmoid.h>

namespace fusebench::reference {

inline at::Tensor conv3d_relu_gelu_sigmoid_add(const at::Tensor& x, const at::Tensor& weight,
                                               const at::Tensor& bias, const at::Tensor& p) {
  const auto y = at::conv3d(x, weight, bias);
  return at::sigmoid(at::gelu(at::leaky_relu(at::relu(y), 0.01))) + p;
}

}  // namespace fusebench::reference
