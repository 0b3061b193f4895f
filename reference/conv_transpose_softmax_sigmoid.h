#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/conv_transpose2d.h>
#include <ATen/ops/sigmoid.h>
#include <ATen/ops/softmax.h>

namespace fusebench::reference {

inline at::Tensor conv_transpose_softmax_sigmoid(const at::Tensor& x, const at::Tensor& weight,
                                                 const at::Tensor& bias, const at::Tensor& p) {
  const auto y = at::conv_transpose2d(x, weight, bias, /*stride=*/2, /*padding=*/1, /*output_padding=*/1);
  return at::sigmoid((at::softmax(y, 1) + p) * 2);
}

}  // namespace fusebench::reference
