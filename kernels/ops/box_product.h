// A region on the box engine, whose sink stores the result.
#pragma once

#include <memory>

#include "kernels/cuda/sm90_box_plan.h"
#include "kernels/ops/layout.h"

namespace fusebench::ops {

// With the tail, or else with only the bias.
void box_product(const std::shared_ptr<const cuda::sm90::BoxPlan>& plan, const plan::Region& region,
                 const RegionTensors& tensors, bool has_tail, const at::Tensor& product);

}  // namespace fusebench::ops
