#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/clamp.h>
#include <ATen/ops/conv_transpose3d.h>
#include <ATen/ops/logsumexp.h>
#include <ATen/ops/sigmoid.h>

namespace fusebench::reference {

inline at::Tensor conv3d_transpose_logsumexp_clamp(const at::Tensor& x, const at::Tensor& weight,
                                                   const at::Tensor& bias, const at::Tensor& c) {
  const auto y = at::conv_transpose3d(x, weight, bias, /*stride=*/2, /*padding=*/1);
  const auto z = at::logsumexp(y, 1, /*keepdim=*/true);
  return at::clamp(z * at::sigmoid(z + 3) / 6 - c, -1, 1);
}

}  // namespace fusebench::reference
