#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/clamp_min.h>
#include <ATen/ops/conv_transpose3d.h>

namespace fusebench::reference {

inline at::Tensor conv3d_transpose_clamp_divide(const at::Tensor& x, const at::Tensor& weight,
                                                const at::Tensor& bias) {
  const auto y = at::conv_transpose3d(x, weight, bias, /*stride=*/2, /*padding=*/1);
  return at::clamp_min(y, -1) / 2;
}

}  // namespace fusebench::reference
