#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/conv_transpose3d.h>

namespace fusebench::reference {

inline at::Tensor conv3d_transpose_residual_multiply(const at::Tensor& x, const at::Tensor& weight,
                                                     const at::Tensor& bias, const at::Tensor& p) {
  const auto y = at::conv_transpose3d(x, weight, bias, /*stride=*/2, /*padding=*/1, /*output_padding=*/1);
  const auto copy = y.clone().detach();
  return (y + p + copy) * copy + copy;
}

}  // namespace fusebench::reference
