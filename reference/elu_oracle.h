#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/expm1.h>
#include <ATen/ops/where.h>

namespace fusebench::reference {

// On a CPU, older libtorch's ELU takes exp(x) - 1, which is 0 for a tiny x even in float64. This mends the
// oracle's result `y` there, and leaves the timed reference alone.
inline at::Tensor mend_elu_oracle(const at::Tensor& x, const at::Tensor& y, double slope) {
  if (!x.is_cpu() || x.scalar_type() != at::kDouble) return y;
  return at::where((x < 0) & (x > -1), slope * at::expm1(x.clamp(-1, 0)), y);
}

}  // namespace fusebench::reference
