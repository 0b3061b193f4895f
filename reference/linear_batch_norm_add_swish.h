#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/batch_norm.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/sigmoid.h>

namespace fusebench::reference {

inline at::Tensor linear_batch_norm_add_swish(const at::Tensor& x, const at::Tensor& weight,
                                              const at::Tensor& bias, const at::Tensor& gain,
                                              const at::Tensor& shift, const at::Tensor& mean,
                                              const at::Tensor& variance, const at::Tensor& c) {
  const auto y = at::linear(x, weight, bias);
  const auto z = (at::batch_norm(y, gain, shift, mean, variance, /*training=*/true, /*momentum=*/0.1,
                                 /*eps=*/1e-5, /*cudnn_enabled=*/true) +
                  c) /
                 1.0;
  return z * at::sigmoid(z);
}

}  // namespace fusebench::reference
