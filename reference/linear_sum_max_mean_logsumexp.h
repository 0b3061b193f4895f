#pragma once

#include <ATen/ops/linear.h>
#include <ATen/ops/logsumexp.h>
#include <ATen/ops/max.h>
#include <ATen/ops/mean.h>
#include <ATen/ops/sum.h>

namespace fusebench::reference {

inline at::Tensor linear_sum_max_mean_logsumexp(const at::Tensor& x, const at::Tensor& weight,
                                                const at::Tensor& bias) {
  const auto y = at::linear(x, weight, bias);
  const auto largest = std::get<0>(at::max(at::sum(y, 1, /*keepdim=*/true), 1, /*keepdim=*/true));
  const auto average = at::mean(largest, 1, /*keepdim=*/true);
  return at::logsumexp(at::logsumexp(average, 1, /*keepdim=*/true), 1, /*keepdim=*/true);
}

}  // namespace fusebench::reference
