// A sweep over a layer's result, as the sink of any engine.
#pragma once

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

// One may take the sums to memory. The other takes them, or what was stored, to the reducer.
struct SinkFormulas {
  Formula stored, before;
};

// Those that store the layer's result, do the sweep, or do both. Empty if no sink can.
std::optional<SinkFormulas> sink_formulas(const LayerTail& layer, bool stores, const Sweep* sweep);

// The sweep's window, if it is a box in an engine's dimensions and leaves nothing out.
std::optional<Sizes> window_in(const Sweep& sweep, const Sizes& sizes);

// Roughly, for one value.
double instructions_of(epilogue::Reducer reducer);

// A sink's results, and how many of them make one of the sweep's.
struct Partials {
  Sizes sizes, window;
};

template <class Sink>
struct Planned {
  Sink sink;
  double instructions = 0;  // for each sum
  // Where the tiles cut the windows, the sink leaves states, and a sweep finishes.
  std::optional<Sweep> finish;
  int64_t state_bytes = 0;
};

// A tensor's strides in an engine's dimensions, which have those sizes. Empty if it has none.
using Binder = std::optional<cuda::BoundTensor> (*)(const Access& access, const Sizes& sizes);

std::optional<cuda::BoundFormula> bound_formula(const Formula& formula, const Sizes& sizes, Binder bind);

// The states lie in the order of `ranks`, as for dense_by(). Returns whether the sink can write them.
template <class Sink>
bool plan_outlet(const Sweep& sweep, const Partials& partials, int state_buffer, const Sizes& ranks,
                 Binder bind, Planned<Sink>& planned) {
  cuda::BoundOutlet& outlet = planned.sink.outlet;
  outlet = {.reducer = sweep.reducer, .epsilon = sweep.epsilon};
  if (const auto after = bound_formula(sweep.after, partials.sizes, bind);
      after && count_of(partials.window) == 1) {
    outlet.after = *after;
    return true;
  }
  const Access states{state_buffer, epilogue::Dtype::Float32, dense_by(partials.sizes, ranks)};
  outlet.states = bind(states, partials.sizes);
  planned.finish = finishing(sweep, states, partials.sizes, partials.window);
  planned.state_bytes = count_of(partials.sizes) * state_bytes(sweep.reducer);
  return outlet.states.has_value();
}

}  // namespace fusebench::plan
