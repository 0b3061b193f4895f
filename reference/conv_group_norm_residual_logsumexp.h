#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/group_norm.h>
#include <ATen/ops/hardswish.h>
#include <ATen/ops/logsumexp.h>
#include <ATen/ops/tanh.h>

namespace fusebench::reference {

inline at::Tensor conv_group_norm_residual_logsumexp(const at::Tensor& x, const at::Tensor& weight,
                                                     const at::Tensor& bias, const at::Tensor& gain,
                                                     const at::Tensor& shift, int64_t groups) {
  const auto y = at::conv2d(x, weight, bias);
  const auto z = at::hardswish(at::tanh(at::group_norm(y, groups, gain, shift)));
  return at::logsumexp(y + z, 1, /*keepdim=*/true);
}

}  // namespace fusebench::reference
