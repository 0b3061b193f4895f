#pragma once

#include "bench/models/precision.h"

namespace fusebench::check {

// Sets libtorch's global switches that decide accuracy or the choice of algorithm (both TF32 switches, cuDNN
// autotuning and the like) for one call, and puts them back afterwards whatever the call did to them.
class PrecisionGuard {
 public:
  explicit PrecisionGuard(Precision precision);
  ~PrecisionGuard();
  PrecisionGuard(const PrecisionGuard&) = delete;
  PrecisionGuard& operator=(const PrecisionGuard&) = delete;

 private:
  bool was_tf32_matmul_;
  bool was_tf32_cudnn_;
};

}  // namespace fusebench::check
