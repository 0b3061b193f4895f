#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/instance_norm.h>

namespace fusebench::reference {

inline at::Tensor conv_instance_norm_divide(const at::Tensor& x, const at::Tensor& weight,
                                            const at::Tensor& bias) {
  const auto y = at::conv2d(x, weight, bias);
  return at::instance_norm(y, {}, {}, {}, {}, /*use_input_stats=*/true, /*momentum=*/0.1, /*eps=*/1e-5,
                           /*cudnn_enabled=*/true) /
         2;
}

}  // namespace fusebench::reference
