#pragma once

#include <ATen/ops/avg_pool2d.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/sigmoid.h>
#include <ATen/ops/sum.h>

namespace fusebench::reference {

inline at::Tensor conv_avg_pool_sigmoid_sum(const at::Tensor& x, const at::Tensor& weight,
                                            const at::Tensor& bias) {
  const auto y = at::conv2d(x, weight, bias);
  return at::sum(at::sigmoid(at::avg_pool2d(y, 4)), {1, 2, 3});
}

}  // namespace fusebench::reference
