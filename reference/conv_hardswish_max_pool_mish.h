#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/hardswish.h>
#include <ATen/ops/max_pool2d.h>
#include <ATen/ops/mish.h>

namespace fusebench::reference {

inline at::Tensor conv_hardswish_max_pool_mish(const at::Tensor& x, const at::Tensor& weight,
                                               const at::Tensor& bias) {
  const auto y = at::conv2d(x, weight, bias);
  return at::mish(at::max_pool2d(at::hardswish(y - 0.5), 2));
}

}  // namespace fusebench::reference
