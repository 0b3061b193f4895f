#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/abs.h>

namespace fusebench::reference {

inline at::Tensor softsign(const at::Tensor& x) {
  const auto denominator = 1 + at::abs(x);
  return x / denominator;
}

}  // namespace fusebench::reference
