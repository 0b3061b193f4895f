#pragma once

#include <ATen/ops/selu.h>

namespace fusebench::reference {

inline at::Tensor selu(const at::Tensor& x) { return at::selu(x); }

}  // namespace fusebench::reference
