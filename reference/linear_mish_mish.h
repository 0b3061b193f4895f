#pragma once

#include <ATen/ops/linear.h>
#include <ATen/ops/mish.h>

namespace fusebench::reference {

inline at::Tensor linear_mish_mish(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias) {
  const auto y = at::linear(x, weight, bias);
  return at::mish(at::mish(y));
}

}  // namespace fusebench::reference
