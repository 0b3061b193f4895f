#pragma once

#include <ATen/ops/conv3d.h>
#include <ATen/ops/max_pool3d.h>
#include <ATen/ops/softmax.h>

namespace fusebench::reference {

inline at::Tensor conv3d_softmax_max_pool(const at::Tensor& x, const at::Tensor& weight,
                                          const at::Tensor& bias) {
  const auto y = at::conv3d(x, weight, bias);
  return at::max_pool3d(at::max_pool3d(at::softmax(y, 1), 2), 2);
}

}  // namespace fusebench::reference
