#pragma once

#include "bench/models/precision.h"

namespace fusebench::check {

// Sets libtorch's global switches that decide accuracy or the choice of algorithm: both TF32 switches, cuDNN
// autotuning and the like. Sets them again when it goes, whatever a call did to them meanwhile.
class PrecisionGuard {
 public:
  explicit PrecisionGuard(Precision precision);
  ~PrecisionGuard();
  PrecisionGuard(const PrecisionGuard&) = delete;
  PrecisionGuard& operator=(const PrecisionGuard&) = delete;

 private:
  Precision precision_;
};

}  // namespace fusebench::check
