#pragma once

#include <ATen/ops/relu.h>

namespace fusebench::reference {

inline at::Tensor relu(const at::Tensor& x) { return at::relu(x); }

}  // namespace fusebench::reference
