#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/minimum.h>
#include <ATen/ops/scalar_tensor.h>

namespace fusebench::reference {

inline at::Tensor conv_min_add_scale(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias,
                                     const at::Tensor& p) {
  const auto y = at::conv2d(x, weight, bias);
  return (at::minimum(y, at::scalar_tensor(0.5)) + p) * 2;
}

}  // namespace fusebench::reference
