#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/max_pool1d.h>
#include <ATen/ops/sum.h>

namespace fusebench::reference {

inline at::Tensor linear_max_pool_sum_scale(const at::Tensor& x, const at::Tensor& weight,
                                            const at::Tensor& bias) {
  const auto y = at::linear(x, weight, bias);
  return at::sum(at::max_pool1d(y.unsqueeze(1), 2).squeeze(1), 1) * 0.5;
}

}  // namespace fusebench::reference
