#pragma once

#include <ATen/ops/hardtanh.h>

namespace fusebench::reference {

inline at::Tensor hardtanh(const at::Tensor& x) { return at::hardtanh(x, -1, 1); }

}  // namespace fusebench::reference
