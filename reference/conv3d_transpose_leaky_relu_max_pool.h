#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/conv_transpose3d.h>
#include <ATen/ops/leaky_relu.h>
#include <ATen/ops/max_pool3d.h>

namespace fusebench::reference {

inline at::Tensor conv3d_transpose_leaky_relu_max_pool(const at::Tensor& x, const at::Tensor& weight,
                                                       const at::Tensor& bias, const at::Tensor& p) {
  const auto y = at::conv_transpose3d(x, weight, bias, /*stride=*/2, /*padding=*/1, /*output_padding=*/1);
  return at::max_pool3d(at::leaky_relu(at::leaky_relu(y, 0.2) * p, 0.2), 2);
}

}  // namespace fusebench::reference
