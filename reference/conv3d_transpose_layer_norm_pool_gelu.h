#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/avg_pool3d.h>
#include <ATen/ops/conv_transpose3d.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/layer_norm.h>

namespace fusebench::reference {

inline at::Tensor conv3d_transpose_layer_norm_pool_gelu(const at::Tensor& x, const at::Tensor& weight,
                                                        const at::Tensor& bias, const at::Tensor& c,
                                                        const at::Tensor& gain, const at::Tensor& shift) {
  const auto y = at::conv_transpose3d(x, weight, bias, /*stride=*/2, /*padding=*/1, /*output_padding=*/1);
  const auto z = at::layer_norm(y + c, {gain.size(0)}, gain, shift);
  return at::gelu(at::avg_pool3d(z, 2));
}

}  // namespace fusebench::reference
