// A sweep over a layer's result, as the sink of the box engine.
#pragma once

#include "kernels/cuda/sm90_box_plan.h"
#include "kernels/plan/sweep_tiling.h"

namespace fusebench::plan {

struct LayerTail {
  Sizes sizes;
  Access result;
  Formula tail;  // It is given the sums.
};

// The operands' buffers are numbered from `first_operand`.
LayerTail layer_tail(const epilogue::Expression& tail, const std::vector<TensorLayout>& operands,
                     int first_operand, const TensorLayout& result, int result_buffer);

struct PlannedSink {
  cuda::sm90::BoxSink sink;
  double instructions = 0;  // for each sum
  // Where the tiles cut the windows, the sink leaves states, and a sweep finishes.
  std::optional<Sweep> finish;
  int64_t state_bytes = 0;
};

// The sink that stores the layer's result, does the sweep, or does both. Empty if the engine cannot.
std::optional<PlannedSink> plan_sink(const cuda::sm90::BoxPlan& plan, const LayerTail& layer, bool stores,
                                     const Sweep* sweep = nullptr, int state_buffer = 0);

}  // namespace fusebench::plan
