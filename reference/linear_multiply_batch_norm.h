#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/batch_norm.h>
#include <ATen/ops/linear.h>

namespace fusebench::reference {

inline at::Tensor linear_multiply_batch_norm(const at::Tensor& x, const at::Tensor& weight,
                                             const at::Tensor& bias, const at::Tensor& p,
                                             const at::Tensor& gain, const at::Tensor& shift,
                                             const at::Tensor& mean, const at::Tensor& variance) {
  const auto y = at::linear(x, weight, bias);
  return at::batch_norm(y * p, gain, shift, mean, variance, /*training=*/true, /*momentum=*/0.1, /*eps=*/1e-5,
                        /*cudnn_enabled=*/true);
}

}  // namespace fusebench::reference
