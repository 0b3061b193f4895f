#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/conv_transpose2d.h>
#include <ATen/ops/logsumexp.h>
#include <ATen/ops/mean.h>
#include <ATen/ops/sum.h>

namespace fusebench::reference {

inline at::Tensor conv_transpose_mean_logsumexp(const at::Tensor& x, const at::Tensor& weight,
                                                const at::Tensor& bias, const at::Tensor& p) {
  const auto y = at::conv_transpose2d(x, weight, bias);
  const auto z = at::logsumexp(at::mean(y, {2, 3}, /*keepdim=*/true) + p, 1, /*keepdim=*/true);
  return at::sum(z, {2, 3}) * 10;
}

}  // namespace fusebench::reference
