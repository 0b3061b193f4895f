#pragma once

#include <ATen/ops/hardsigmoid.h>

namespace fusebench::reference {

inline at::Tensor hardsigmoid(const at::Tensor& x) { return at::hardsigmoid(x); }

}  // namespace fusebench::reference
