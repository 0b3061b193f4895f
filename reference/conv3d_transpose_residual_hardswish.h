#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/conv_transpose3d.h>
#include <ATen/ops/hardswish.h>

namespace fusebench::reference {

inline at::Tensor conv3d_transpose_residual_hardswish(const at::Tensor& x, const at::Tensor& weight,
                                                      const at::Tensor& bias, const at::Tensor& r) {
  const auto y = at::conv_transpose3d(x, weight, bias, /*stride=*/2, /*padding=*/1, /*output_padding=*/1);
  const auto z = y + r;
  return z * at::hardswish(z);
}

}  // namespace fusebench::reference
