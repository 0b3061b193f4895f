#pragma once

#include <ATen/ops/conv_transpose3d.h>
#include <ATen/ops/group_norm.h>
#include <ATen/ops/relu.h>

namespace fusebench::reference {

inline at::Tensor conv3d_transpose_relu_group_norm(const at::Tensor& x, const at::Tensor& weight,
                                                   const at::Tensor& gain, const at::Tensor& shift,
                                                   int64_t groups) {
  const auto y = at::conv_transpose3d(x, weight);
  return at::group_norm(at::relu(y), groups, gain, shift);
}

}  // namespace fusebench::reference
