#pragma once

#include <ATen/ops/linear.h>
#include <ATen/ops/sigmoid.h>
#include <ATen/ops/sum.h>

namespace fusebench::reference {

inline at::Tensor linear_sigmoid_sum(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias) {
  const auto y = at::linear(x, weight, bias);
  return at::sum(at::sigmoid(y), 1, /*keepdim=*/true);
}

}  // namespace fusebench::reference
