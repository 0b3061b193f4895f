#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/pow.h>
#include <ATen/ops/tanh.h>

#include <cmath>
#include <numbers>

namespace fusebench::reference {

inline at::Tensor gelu_tanh(const at::Tensor& x) {
  return 0.5 * x * (1 + at::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * at::pow(x, 3))));
}

}  // namespace fusebench::reference
