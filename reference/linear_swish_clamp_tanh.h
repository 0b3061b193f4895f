#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/clamp.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/sigmoid.h>
#include <ATen/ops/tanh.h>

namespace fusebench::reference {

inline at::Tensor linear_swish_clamp_tanh(const at::Tensor& x, const at::Tensor& weight,
                                          const at::Tensor& bias) {
  const auto y = at::linear(x, weight, bias);
  return at::clamp(at::tanh(at::clamp(y * at::sigmoid(y) / 2, -1, 1)), -1, 1);
}

}  // namespace fusebench::reference
