#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/matmul.h>
#include <ATen/ops/sum.h>

namespace fusebench::reference {

inline at::Tensor linear_divide_sum_scale(const at::Tensor& x, const at::Tensor& weight) {
  const auto y = at::matmul(x, weight.t());
  return at::sum(y / 2, 1, /*keepdim=*/true) * 1.5;
}

}  // namespace fusebench::reference
