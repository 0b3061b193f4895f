#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/clamp.h>
#include <ATen/ops/conv3d.h>
#include <ATen/ops/instance_norm.h>
#include <ATen/ops/max.h>

namespace fusebench::reference {

inline at::Tensor conv3d_instance_norm_clamp_max(const at::Tensor& x, const at::Tensor& weight,
                                                 const at::Tensor& bias, const at::Tensor& p) {
  const auto y = at::conv3d(x, weight, bias);
  const auto z = at::instance_norm(y * p, {}, {}, {}, {}, /*use_input_stats=*/true, /*momentum=*/0.1,
                                   /*eps=*/1e-5, /*cudnn_enabled=*/true);
  return std::get<0>(at::max(at::clamp(z, -1, 1) * p, 1));
}

}  // namespace fusebench::reference
