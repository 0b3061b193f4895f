#pragma once

#include <ATen/ops/leaky_relu.h>

namespace fusebench::reference {

inline at::Tensor leaky_relu(const at::Tensor& x) { return at::leaky_relu(x, 0.01); }

}  // namespace fusebench::reference
