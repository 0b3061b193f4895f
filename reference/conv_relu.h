#pragma once

#include <ATen/ops/conv2d.h>
#include <ATen/ops/relu.h>

namespace fusebench::reference {

inline at::Tensor conv_relu(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias,
                            int64_t stride, int64_t padding) {
  return at::relu(at::conv2d(x, weight, bias, stride, padding));
}

}  // namespace fusebench::reference
