#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/conv_transpose2d.h>
#include <ATen/ops/hardtanh.h>
#include <ATen/ops/mish.h>

namespace fusebench::reference {

inline at::Tensor conv_transpose_mish_hardtanh(const at::Tensor& x, const at::Tensor& weight,
                                               const at::Tensor& bias) {
  const auto y = at::conv_transpose2d(x, weight, bias, /*stride=*/2, /*padding=*/1, /*output_padding=*/1);
  return at::hardtanh(at::mish(y) + 0.5, -1, 1) * 2;
}

}  // namespace fusebench::reference
