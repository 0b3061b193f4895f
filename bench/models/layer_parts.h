// What the descriptors of models with a layer share.
#pragma once

#include <cmath>

#include "bench/models/model.h"

namespace fusebench {

// In floating point, so that absurd sizes cannot overflow before they are refused.
inline double product(const std::vector<int64_t>& sizes) {
  double result = 1;
  for (const int64_t size : sizes) result *= static_cast<double>(size);
  return result;
}

// A weight or a bias, drawn as PyTorch draws it.
inline TensorSpec initialised(std::string name, std::vector<int64_t> sizes, double fan_in) {
  const double bound = 1 / std::sqrt(fan_in);
  return {std::move(name), std::move(sizes), Role::parameter, uniform(-bound, bound)};
}

}  // namespace fusebench
