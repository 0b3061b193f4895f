#pragma once

#include <ATen/ops/gelu.h>

namespace fusebench::reference {

inline at::Tensor gelu(const at::Tensor& x) { return at::gelu(x); }

}  // namespace fusebench::reference
