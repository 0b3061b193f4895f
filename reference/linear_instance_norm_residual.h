#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/instance_norm.h>
#include <ATen/ops/linear.h>

namespace fusebench::reference {

inline at::Tensor linear_instance_norm_residual(const at::Tensor& x, const at::Tensor& weight,
                                                const at::Tensor& bias, const at::Tensor& r) {
  const auto y = at::linear(x, weight, bias);
  const auto z = at::instance_norm(y.unsqueeze(1).unsqueeze(1), {}, {}, {}, {}, /*use_input_stats=*/true,
                                   /*momentum=*/0.1, /*eps=*/1e-5, /*cudnn_enabled=*/true);
  return (z.squeeze(1).squeeze(1) + r) * r;
}

}  // namespace fusebench::reference
