#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/max.h>
#include <ATen/ops/mean.h>

namespace fusebench::reference {

inline at::Tensor linear_max_centre_gelu(const at::Tensor& x, const at::Tensor& weight,
                                         const at::Tensor& bias) {
  const auto y = at::linear(x, weight, bias);
  const auto z = std::get<0>(at::max(y, 1, /*keepdim=*/true));
  return at::gelu(z - at::mean(z, 1, /*keepdim=*/true));
}

}  // namespace fusebench::reference
