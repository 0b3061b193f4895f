#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/conv3d.h>
#include <ATen/ops/sigmoid.h>
#include <ATen/ops/tanh.h>

namespace fusebench::reference {

inline at::Tensor conv3d_multiply_tanh_sigmoid(const at::Tensor& x, const at::Tensor& weight,
                                               const at::Tensor& bias, const at::Tensor& p,
                                               const at::Tensor& q) {
  const auto y = at::conv3d(x, weight, bias);
  return at::sigmoid(at::tanh(y * p) * q);
}

}  // namespace fusebench::reference
