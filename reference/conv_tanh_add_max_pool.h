#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/max_pool2d.h>
#include <ATen/ops/tanh.h>

namespace fusebench::reference {

inline at::Tensor conv_tanh_add_max_pool(const at::Tensor& x, const at::Tensor& weight,
                                         const at::Tensor& bias, const at::Tensor& p) {
  const auto y = at::conv2d(x, weight, bias);
  return at::max_pool2d(at::tanh(y) * 2 + p, 4);
}

}  // namespace fusebench::reference
