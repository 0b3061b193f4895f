#pragma once

#include <ATen/ops/softplus.h>

namespace fusebench::reference {

inline at::Tensor softplus(const at::Tensor& x) { return at::softplus(x); }

}  // namespace fusebench::reference
