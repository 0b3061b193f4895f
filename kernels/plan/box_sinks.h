// The sinks of the box engine.
#pragma once

#include "kernels/cuda/sm90_box_plan.h"
#include "kernels/plan/sinks.h"

namespace fusebench::plan {

using PlannedSink = Planned<cuda::sm90::BoxSink>;

// The sink that stores the layer's result, does the sweep, or does both. Empty if the engine cannot.
std::optional<PlannedSink> plan_sink(const cuda::sm90::BoxPlan& plan, const LayerTail& layer, bool stores,
                                     const Sweep* sweep = nullptr, int state_buffer = 0);

}  // namespace fusebench::plan
