#pragma once

#include <ATen/ops/selu.h>

#include "reference/elu_oracle.h"

namespace fusebench::reference {

inline at::Tensor selu(const at::Tensor& x) {
  constexpr double kSlopeBelowZero = 1.7580993408473766;
  return mend_elu_oracle(x, at::selu(x), kSlopeBelowZero);
}

}  // namespace fusebench::reference
