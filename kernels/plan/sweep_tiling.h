// One sweep over memory, and how its threads share it.
#pragma once

#include "kernels/cuda/sweep.h"
#include "kernels/plan/formulas.h"

namespace fusebench::plan {

// Without a reducer it is a plain pass, and has only `again`.
struct Sweep {
  Sizes sizes, window;
  epilogue::Reducer reducer = epilogue::Reducer::None;
  double epsilon = 0;
  Formula before;
  // These two are given the reducer's results. The first is for each window, and the second for each element.
  Formula after{{.inputs = epilogue::kReducerResults}}, again{{.inputs = epilogue::kReducerResults}};
  bool reads_states = false;

  [[nodiscard]] bool reduces() const { return reducer != epilogue::Reducer::None; }
  [[nodiscard]] Sizes kept_sizes() const { return quotients(sizes, window); }
};

struct SweepTarget {
  int multiprocessors;
  std::vector<bool> is_unaligned;  // of the first buffers
};

// Where a row's parts leave their states.
struct PartStates {
  Access first;
  int parts;
  int64_t part_stride;
};

// Empty if its tensors have too little in common. If it reduces and a row has several parts, it must be tiled
// again, with `states`.
std::optional<cuda::SweepLaunch> tile_sweep(const Sweep& sweep, const SweepTarget& target,
                                            const PartStates* states = nullptr);

// The sweep that finishes `whole` from states of these sizes.
Sweep finishing(const Sweep& whole, const Access& states, const Sizes& sizes, const Sizes& window);

// The read with the most elements.
const Access& main_read(const Formula& formula);

}  // namespace fusebench::plan
