#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/conv_transpose3d.h>
#include <ATen/ops/mean.h>
#include <ATen/ops/softmax.h>
#include <ATen/ops/tanh.h>

namespace fusebench::reference {

inline at::Tensor conv3d_transpose_mean_softmax_tanh(const at::Tensor& x, const at::Tensor& weight,
                                                     const at::Tensor& bias, const at::Tensor& p) {
  const auto y = at::conv_transpose3d(x, weight, bias, /*stride=*/1, /*padding=*/1);
  return at::tanh(at::softmax(at::mean(y, 2, /*keepdim=*/true) + p, 1)) * 2;
}

}  // namespace fusebench::reference
