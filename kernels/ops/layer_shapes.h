// A region's layer as the Hopper engines describe one.
#pragma once

#include "kernels/ops/layout.h"

namespace fusebench::ops {

// Also for a Meta tensor, whose storage is taken to start so.
bool starts_on_16_bytes(const at::Tensor& tensor);

// Fills in the step's shapes, of those that describe the layer, and `is_linear`. No tensor may be empty.
plan::LayerStep shapes_of(const plan::Region& region, const RegionTensors& tensors);

}  // namespace fusebench::ops
