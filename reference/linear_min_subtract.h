#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/minimum.h>

namespace fusebench::reference {

inline at::Tensor linear_min_subtract(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias,
                                      const at::Tensor& c) {
  const auto y = at::linear(x, weight, bias);
  return at::minimum(y, c) - c;
}

}  // namespace fusebench::reference
