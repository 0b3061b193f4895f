#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/conv_transpose3d.h>
#include <ATen/ops/max.h>
#include <ATen/ops/max_pool3d.h>
#include <ATen/ops/sigmoid.h>
#include <ATen/ops/softmax.h>

namespace fusebench::reference {

inline at::Tensor conv3d_transpose_pool_softmax_swish_max(const at::Tensor& x, const at::Tensor& weight,
                                                          const at::Tensor& bias, const at::Tensor& p) {
  const auto y = at::conv_transpose3d(x, weight, bias, /*stride=*/2, /*padding=*/1, /*output_padding=*/1);
  const auto z = at::softmax(at::max_pool3d(y, 2), 1) - p;
  return std::get<0>(at::max(at::sigmoid(z) * z, 1));
}

}  // namespace fusebench::reference
