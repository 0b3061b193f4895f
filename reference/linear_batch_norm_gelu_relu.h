#pragma once

#include <ATen/ops/batch_norm.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/relu.h>

namespace fusebench::reference {

inline at::Tensor linear_batch_norm_gelu_relu(const at::Tensor& x, const at::Tensor& weight,
                                              const at::Tensor& bias, const at::Tensor& gain,
                                              const at::Tensor& shift, const at::Tensor& mean,
                                              const at::Tensor& variance) {
  const auto y = at::linear(x, weight, bias);
  const auto z = at::batch_norm(y, gain, shift, mean, variance, /*training=*/true, /*momentum=*/0.1,
                                /*eps=*/1e-5, /*cudnn_enabled=*/true);
  return at::relu(at::gelu(z));
}

}  // namespace fusebench::reference
