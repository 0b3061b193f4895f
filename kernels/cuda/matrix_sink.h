// What becomes of a linear layer's sums, as matrix_sink.cuh describes it. No CUDA here.
#pragma once

#include "kernels/cuda/bound_formula.h"
#include "kernels/cuda/matrix_sink_arguments.h"

namespace fusebench::cuda {

// Each formula is given one value.
struct MatrixSink {
  BoundFormula stored, before;
  BoundOutlet outlet;
  Spot sizes{}, window{1, 1}, partials{};

  void fill(MatrixSinkArguments& arguments, Addresses addresses) const {
    stored.fill(arguments.stored, addresses);
    before.fill(arguments.before, addresses);
    outlet.fill(arguments.outlet, addresses);
    arguments.sizes = sizes;
    arguments.partials = partials;
  }
};

}  // namespace fusebench::cuda
