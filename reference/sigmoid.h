#pragma once

#include <ATen/ops/sigmoid.h>

namespace fusebench::reference {

inline at::Tensor sigmoid(const at::Tensor& x) { return at::sigmoid(x); }

}  // namespace fusebench::reference
