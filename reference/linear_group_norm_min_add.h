#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/group_norm.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/min.h>

namespace fusebench::reference {

inline at::Tensor linear_group_norm_min_add(const at::Tensor& x, const at::Tensor& weight,
                                            const at::Tensor& bias, const at::Tensor& gain,
                                            const at::Tensor& shift, const at::Tensor& p, int64_t groups) {
  const auto y = at::linear(x, weight, bias);
  return std::get<0>(at::min(at::group_norm(y, groups, gain, shift), 1, /*keepdim=*/true)) +
         p.view({1, -1, 1, 1});
}

}  // namespace fusebench::reference
