#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/conv_transpose2d.h>
#include <ATen/ops/mean.h>

namespace fusebench::reference {

inline at::Tensor conv_transpose_scale_mean(const at::Tensor& x, const at::Tensor& weight,
                                            const at::Tensor& bias) {
  const auto y = at::conv_transpose2d(x, weight, bias, /*stride=*/2, /*padding=*/1, /*output_padding=*/1);
  return at::mean(at::mean(y * 0.5, {2, 3}, /*keepdim=*/true), {2, 3}, /*keepdim=*/true);
}

}  // namespace fusebench::reference
