// A region's layer as the Hopper engines describe one.
#pragma once

#include "kernels/ops/layout.h"

namespace fusebench::ops {

// Fills in the step's shapes, of those that describe the layer, and `is_linear`. No tensor may be empty.
plan::LayerStep shapes_of(const plan::Region& region, const RegionTensors& tensors);

// Where a shape's strides start from: a transposed convolution's taps run backwards.
const void* first_tap_of(const at::Tensor& weight, const cuda::sm90::ProductShape& shape);

}  // namespace fusebench::ops
