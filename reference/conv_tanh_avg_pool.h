#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/avg_pool2d.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/tanh.h>

namespace fusebench::reference {

inline at::Tensor conv_tanh_avg_pool(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias) {
  const auto y = at::conv2d(x, weight, bias);
  return at::avg_pool2d(at::tanh(y - 0.5) - 0.2, 2);
}

}  // namespace fusebench::reference
