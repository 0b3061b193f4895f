#pragma once

#include <ATen/ops/tanh.h>

namespace fusebench::reference {

inline at::Tensor tanh(const at::Tensor& x) { return at::tanh(x); }

}  // namespace fusebench::reference
