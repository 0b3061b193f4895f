#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/relu.h>

namespace fusebench::reference {

inline at::Tensor linear_add_relu(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& p) {
  const auto y = at::linear(x, weight);
  return at::relu(y + p);
}

}  // namespace fusebench::reference
