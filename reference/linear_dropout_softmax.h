#pragma once

#include <ATen/ops/dropout.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/softmax.h>

namespace fusebench::reference {

inline at::Tensor linear_dropout_softmax(const at::Tensor& x, const at::Tensor& weight,
                                         const at::Tensor& bias) {
  const auto y = at::linear(x, weight, bias);
  return at::softmax(at::dropout(y, 0.2, /*train=*/false), 1);
}

}  // namespace fusebench::reference
