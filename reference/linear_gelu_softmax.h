#pragma once

#include <ATen/ops/gelu.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/softmax.h>

namespace fusebench::reference {

inline at::Tensor linear_gelu_softmax(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias) {
  const auto y = at::linear(x, weight, bias);
  return at::softmax(at::gelu(y), 1);
}

}  // namespace fusebench::reference
