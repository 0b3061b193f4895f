#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/conv_transpose3d.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/layer_norm.h>

namespace fusebench::reference {

inline at::Tensor conv3d_transpose_layer_norm_gelu(const at::Tensor& x, const at::Tensor& weight,
                                                   const at::Tensor& bias, const at::Tensor& gain,
                                                   const at::Tensor& shift) {
  const auto y = at::conv_transpose3d(x, weight, bias, /*stride=*/2, /*padding=*/1);
  return at::gelu(at::layer_norm(y, {gain.size(0)}, gain, shift)) * 1.0;
}

}  // namespace fusebench::reference
