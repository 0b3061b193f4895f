#pragma once

#include <ATen/ops/linear.h>
#include <ATen/ops/logsumexp.h>
#include <ATen/ops/sigmoid.h>

namespace fusebench::reference {

inline at::Tensor linear_sigmoid_linear_logsumexp(const at::Tensor& x, const at::Tensor& weight,
                                                  const at::Tensor& bias, const at::Tensor& next_weight,
                                                  const at::Tensor& next_bias) {
  const auto y = at::linear(x, weight, bias);
  return at::logsumexp(at::linear(at::sigmoid(y), next_weight, next_bias), 1);
}

}  // namespace fusebench::reference
