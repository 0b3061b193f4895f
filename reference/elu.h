#pragma once

#include <ATen/ops/elu.h>

namespace fusebench::reference {

inline at::Tensor elu(const at::Tensor& x) { return at::elu(x, 1); }

}  // namespace fusebench::reference
