#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/conv_transpose2d.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/min.h>
#include <ATen/ops/sum.h>

namespace fusebench::reference {

inline at::Tensor conv_transpose_min_sum_gelu(const at::Tensor& x, const at::Tensor& weight,
                                              const at::Tensor& bias, const at::Tensor& c) {
  const auto y = at::conv_transpose2d(x, weight, bias, /*stride=*/2, /*padding=*/1, /*output_padding=*/1);
  return at::gelu(at::sum(std::get<0>(at::min(y, 1, /*keepdim=*/true)), 2, /*keepdim=*/true)) + c;
}

}  // namespace fusebench::reference
