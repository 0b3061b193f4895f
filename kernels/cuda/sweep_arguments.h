// The arguments of sweep.cuh.
#pragma once

#include "kernels/cuda/formula_arguments.h"

namespace fusebench::cuda {

constexpr int kSweepThreads = 256;

// The dimensions are those that tell the rows apart, and then those along a row, each from the outermost.
// The last one counts vectors.
struct SweepGeometry {
  Divisor sizes[kMostDimensions];
  int rows, length;
  Divisor parts;  // of a row, each for a block of its own
  int part_length;
};

struct SweepArguments {
  SweepGeometry geometry;
  FormulaArguments before, again;
  OutletArguments outlet;
};

}  // namespace fusebench::cuda
