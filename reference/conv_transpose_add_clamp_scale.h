#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/clamp.h>
#include <ATen/ops/conv_transpose2d.h>

namespace fusebench::reference {

inline at::Tensor conv_transpose_add_clamp_scale(const at::Tensor& x, const at::Tensor& weight,
                                                 const at::Tensor& bias, const at::Tensor& p) {
  const auto y = at::conv_transpose2d(x, weight, bias, /*stride=*/2, /*padding=*/1, /*output_padding=*/1);
  return at::clamp(at::clamp(y + p, 0, 1) * 2, 0, 1) / 2;
}

}  // namespace fusebench::reference
