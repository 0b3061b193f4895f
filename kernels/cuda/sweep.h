// A launch of sweep.cuh, as the planner leaves it. No CUDA here, so it is tested on the host.
#pragma once

#include "kernels/cuda/bound_formula.h"
#include "kernels/cuda/sweep_arguments.h"

namespace fusebench::cuda {

struct SweepTiling {
  int row_dimensions, loop_dimensions;
  int team;            // the threads that share a row
  bool team_is_inner;  // They are neighbours. Otherwise neighbours take neighbouring rows.
  int vector, unroll;  // A thread takes `unroll` runs of `vector` elements at a time.
  bool reads_states;   // `before` only names the tensor that holds them.
};

// Where it writes states, the part is one more dimension, after those of the rows.
struct SweepLaunch {
  SweepTiling tiling;
  SweepGeometry geometry;
  BoundFormula before, again;
  BoundOutlet outlet;

  [[nodiscard]] int blocks() const {
    return static_cast<int>(epilogue::ceil_div(geometry.rows, kSweepThreads / tiling.team)) *
           geometry.parts.value;
  }
};

}  // namespace fusebench::cuda
