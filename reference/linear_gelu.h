#pragma once

#include <ATen/ops/gelu.h>
#include <ATen/ops/linear.h>

namespace fusebench::reference {

inline at::Tensor linear_gelu(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias) {
  return at::gelu(at::linear(x, weight, bias));
}

}  // namespace fusebench::reference
