#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/group_norm.h>
#include <ATen/ops/sigmoid.h>

namespace fusebench::reference {

inline at::Tensor conv_sigmoid_group_norm(const at::Tensor& x, const at::Tensor& weight,
                                          const at::Tensor& bias, const at::Tensor& p, const at::Tensor& q,
                                          const at::Tensor& gain, const at::Tensor& shift, int64_t groups) {
  const auto y = at::conv2d(x, weight, bias);
  return at::group_norm(at::sigmoid((y + p) * q), groups, gain, shift);
}

}  // namespace fusebench::reference
