// cuDNN's convolution with a bias and a ReLU in one kernel, as an engine.
#pragma once

#include "kernels/ops/chains.h"

namespace fusebench::ops {

bool suits_cudnn(const graph::Contraction& layer, const Chain& chain, const RegionTensors& tensors);

// Some of its kernels turn NaN into zero, and which one it takes depends on the sizes. So the first call with
// each asks it, with a bias of NaN, and waits for the answer. False where a stream's capture forbids that.
bool cudnn_passes_nan_on(const graph::Contraction& layer, const RegionTensors& tensors);

at::Tensor run_cudnn(const graph::Contraction& layer, const RegionTensors& tensors);

}  // namespace fusebench::ops
