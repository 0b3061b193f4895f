#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/leaky_relu.h>

namespace fusebench::reference {

inline at::Tensor conv_divide_leaky_relu(const at::Tensor& x, const at::Tensor& weight,
                                         const at::Tensor& bias) {
  const auto y = at::conv2d(x, weight, bias);
  return at::leaky_relu(y / 2, 0.01);
}

}  // namespace fusebench::reference
