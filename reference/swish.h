#pragma once

#include <ATen/TensorOperators.h>
#include <ATen/ops/sigmoid.h>

namespace fusebench::reference {

inline at::Tensor swish(const at::Tensor& x) { return x * at::sigmoid(x); }

}  // namespace fusebench::reference
