#pragma once

#include "kernels/cuda/sm90_product_plan.h"

namespace fusebench::plan {

// The streaming engine's time in microseconds, on dense standard-normal tensors: the median of a few calls,
// each after L2 has been flushed. A slow tail is GELU, and any other ReLU.
double time_product(const cuda::sm90::ProductPlan& plan, bool has_slow_tail);

}  // namespace fusebench::plan
