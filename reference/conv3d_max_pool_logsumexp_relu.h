#pragma once

#include <ATen/ops/conv3d.h>
#include <ATen/ops/logsumexp.h>
#include <ATen/ops/max_pool3d.h>
#include <ATen/ops/relu.h>

namespace fusebench::reference {

inline at::Tensor conv3d_max_pool_logsumexp_relu(const at::Tensor& x, const at::Tensor& weight,
                                                 const at::Tensor& bias) {
  const auto y = at::conv3d(x, weight, bias, /*stride=*/1, /*padding=*/1);
  return at::relu(at::logsumexp(at::max_pool3d(y, 2), 1, /*keepdim=*/true));
}

}  // namespace fusebench::reference
