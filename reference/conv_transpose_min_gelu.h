#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/conv_transpose2d.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/minimum.h>
#include <ATen/ops/scalar_tensor.h>

namespace fusebench::reference {

inline at::Tensor conv_transpose_min_gelu(const at::Tensor& x, const at::Tensor& weight,
                                          const at::Tensor& bias) {
  const auto y = at::conv_transpose2d(x, weight, bias, /*stride=*/2);
  return at::gelu(at::minimum(y + 0.5, at::scalar_tensor(0))) * 2;
}

}  // namespace fusebench::reference
