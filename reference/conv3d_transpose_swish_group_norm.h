#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/conv_transpose3d.h>
#include <ATen/ops/group_norm.h>
#include <ATen/ops/hardswish.h>
#include <ATen/ops/sigmoid.h>

namespace fusebench::reference {

inline at::Tensor conv3d_transpose_swish_group_norm(const at::Tensor& x, const at::Tensor& weight,
                                                    const at::Tensor& bias, const at::Tensor& gain,
                                                    const at::Tensor& shift, int64_t groups) {
  const auto y = at::conv_transpose3d(x, weight, bias, /*stride=*/2, /*padding=*/1);
  return at::hardswish(at::group_norm(at::sigmoid(y) * y, groups, gain, shift));
}

}  // namespace fusebench::reference
