// The arguments of matrix_sink.cuh.
#pragma once

#include "kernels/cuda/formula_arguments.h"

namespace fusebench::cuda {

// The dimensions of a formula's tensors here are the row and the column. The two strides after them say how
// many neighbouring rows, and columns, share a value.
constexpr int kMatrixDimensions = 2;

struct Spot {
  int row, column;

  FUSEBENCH_INLINE constexpr Spot operator+(Spot other) const {
    return {row + other.row, column + other.column};
  }
};

// What a warp of each engine gives the sink at a time.
constexpr Spot kStreamingPiece{16, 32}, kSplitPiece{32, 16};

struct MatrixSinkArguments {
  FormulaOperands stored, before;
  OutletArguments outlet;
  Spot sizes;
  Spot partials;  // how many results the sink has along each dimension
};

// Only a kernel with a sink takes so many bytes.
template <class EngineArguments>
struct WithSink : EngineArguments {
  MatrixSinkArguments sink;
};

}  // namespace fusebench::cuda
