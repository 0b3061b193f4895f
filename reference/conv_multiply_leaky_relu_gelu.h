#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/leaky_relu.h>

namespace fusebench::reference {

inline at::Tensor conv_multiply_leaky_relu_gelu(const at::Tensor& x, const at::Tensor& weight,
                                                const at::Tensor& bias, const at::Tensor& p) {
  const auto y = at::conv2d(x, weight, bias);
  return at::gelu(at::leaky_relu(y * p, 0.01));
}

}  // namespace fusebench::reference
