#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/clamp.h>
#include <ATen/ops/conv3d.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/leaky_relu.h>

namespace fusebench::reference {

inline at::Tensor conv3d_leaky_relu_clamp_gelu(const at::Tensor& x, const at::Tensor& weight,
                                               const at::Tensor& bias, const at::Tensor& p) {
  const auto y = at::conv3d(x, weight, bias);
  return at::gelu(at::clamp(at::leaky_relu(y, 0.2) + p, -1, 1));
}

}  // namespace fusebench::reference
