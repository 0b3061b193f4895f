#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/avg_pool3d.h>
#include <ATen/ops/clamp.h>
#include <ATen/ops/conv_transpose3d.h>
#include <ATen/ops/softmax.h>

namespace fusebench::reference {

inline at::Tensor conv3d_transpose_clamp_softmax(const at::Tensor& x, const at::Tensor& weight,
                                                 const at::Tensor& bias, const at::Tensor& p) {
  const auto y = at::conv_transpose3d(at::avg_pool3d(x, 2), weight, bias, /*stride=*/2, /*padding=*/1,
                                      /*output_padding=*/1);
  const auto z = at::softmax(at::clamp(y, 0, 1).view({y.size(0), y.size(1), -1}), 2);
  return z.view(y.sizes()) * p;
}

}  // namespace fusebench::reference
