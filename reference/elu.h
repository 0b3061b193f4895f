#pragma once

#include <ATen/ops/elu.h>

#include "reference/elu_oracle.h"

namespace fusebench::reference {

inline at::Tensor elu(const at::Tensor& x) { return mend_elu_oracle(x, at::elu(x, 1), 1); }

}  // namespace fusebench::reference
