// The sinks of the GEMMs, for a linear layer.
#pragma once

#include "kernels/cuda/matrix_sink.h"
#include "kernels/plan/sinks.h"

namespace fusebench::plan {

// The sink that does the sweep, and may store the layer's result too, in an engine with such pieces. Empty if
// it cannot.
std::optional<Planned<cuda::MatrixSink>> plan_sink(cuda::Spot piece, const LayerTail& layer, bool stores,
                                                   const Sweep& sweep, int state_buffer);

}  // namespace fusebench::plan
