// The convolutions and sinks on which the box engine's costs are fitted.
#pragma once

#include <algorithm>

#include "kernels/plan/box_costs.h"
#include "kernels/plan/box_sinks.h"
#include "tools/fit_layers.h"

namespace fusebench::plan {

enum class FitSink { Store, StoreGelu, StoreAndMoments, Moments, Pool, Channels };

struct BoxProblem {
  FitLayer layer;
  FitSink sink;
  int spread = 1;
};

inline std::vector<BoxProblem> box_problems() {
  using enum FitSink;
  return {{{128, 3, 16, 64, 3, 1, 0, 16}, StoreGelu},
          {{128, 3, 16, 32, 3, 1, 0, 16}, Moments},
          {{32, 8, 32, 64, 3, 1, 0, 32}, StoreGelu},
          {{64, 8, 64, 64, 3, 1, 0, 16}, Store},
          {{128, 8, 16, 64, 3, 1, 0, 16}, Pool},
          {{8, 32, 64, 64, 3, 1, 0, 32}, StoreGelu},
          {{128, 3, 16, 32, 3, 1, 1, 16}, Store, 2},
          {{128, 3, 16, 32, 3, 1, 1, 16}, Pool, 2},
          {{128, 3, 16, 32, 3, 1, 1, 16}, Channels, 2},
          {{16, 16, 32, 32, 3, 1, 1, 16}, StoreAndMoments, 2},
          {{16, 32, 64, 32, 3, 1, 1, 16}, Store, 2},
          {{4, 64, 128, 48, 3, 1, 1, 24}, Store, 2},
          {{32, 64, 64, 128, 4, 1, 1}, Store, 2},
          {{128, 8, 64, 128, 3}, Store},
          {{128, 8, 64, 128, 3}, Moments},
          {{64, 16, 64, 256, 3}, Channels},
          {{64, 8, 64, 256, 3}, Pool},
          {{64, 64, 128, 128, 3}, Pool},
          {{64, 64, 128, 128, 3}, StoreAndMoments},
          {{32, 64, 64, 256, 3, 1, 1}, Store},
          {{128, 3, 64, 224, 7, 2, 3}, Store},
          {{32, 32, 32, 56, 3, 1, 1}, Store},
          {{16, 32, 64, 32, 4, 1, 1, 16}, Store, 2},
          {{16, 32, 64, 32, 5, 1, 2, 16}, Pool, 2},
          {{64, 64, 128, 65, 4, 1, 1}, Store, 2},
          {{4, 32, 64, 128, 3, 1, 1, 32}, Pool},
          {{32, 64, 64, 256, 3, 1, 1}, Pool},
          {{64, 8, 32, 256, 3}, StoreGelu}};
}

// Its buffers are the result, and what the reduction leaves.
struct BoxTrial {
  cuda::sm90::BoxPlan plan;
  PlannedSink sink;
  BoxWork work;
};

inline std::vector<BoxTrial> box_trials(const BoxProblem& problem) {
  using epilogue::Reducer;
  cuda::sm90::ProductShape shape = shape_of(problem.layer, /*is_planar=*/true);
  for (cuda::sm90::Axis& axis : shape.axes) {
    if (axis.size == 1 || problem.spread == 1) continue;
    axis.spread = problem.spread;
    axis.out = (axis.size - 1) * axis.spread + axis.kernel - 2 * axis.padding;
    axis.padding = axis.kernel - 1 - axis.padding;
  }
  const Sizes sizes{shape.batch, shape.out_channels, shape.axes[0].out, shape.axes[1].out, shape.axes[2].out};
  LayerTail layer{
      sizes, {0, epilogue::Dtype::Float32, contiguous(count_of(sizes))}, {.expression = {.inputs = 1}}};
  layer.tail.expression.outputs = {
      layer.tail.add({problem.sink == FitSink::StoreGelu ? epilogue::Op::Gelu : epilogue::Op::Relu})};

  Sweep sweep{sizes, {1, 1, sizes[2], sizes[3], sizes[4]}, Reducer::Moments};
  if (problem.sink == FitSink::Pool)
    sweep = {sizes, {1, 1, std::min<int64_t>(sizes[2], 2), 2, 2}, Reducer::Max};
  if (problem.sink == FitSink::Channels) sweep = {sizes, {1, sizes[1], 1, 1, 1}, Reducer::Exponentials};
  sweep.before.expression.outputs = {sweep.before.read(layer.result)};
  sweep.after.expression.outputs = {epilogue::input_ref(0)};
  sweep.after.writes = {{1, epilogue::Dtype::Float32, contiguous(count_of(sweep.kept_sizes()))}};
  const bool stores = problem.sink <= FitSink::StoreAndMoments,
             reduces = problem.sink >= FitSink::StoreAndMoments;

  std::vector<BoxTrial> trials;
  for (const auto& plan : box_plans(shape, cuda::sm90::Products::Tf32)) {
    const auto sink = plan_sink(plan, layer, stores, reduces ? &sweep : nullptr, 1);
    if (!sink) continue;
    const int64_t results = reduces ? std::max(sink->state_bytes, 4 * count_of(sweep.kept_sizes())) : 0;
    trials.push_back({plan, *sink, {stores, reduces, sink->instructions, static_cast<double>(results)}});
  }
  return trials;
}

}  // namespace fusebench::plan
