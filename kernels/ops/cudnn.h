// cuDNN's convolution with a bias and a ReLU in one kernel, as an engine.
#pragma once

#include "kernels/ops/chains.h"

namespace fusebench::ops {

bool suits_cudnn(const graph::Contraction& layer, const Chain& chain, const RegionTensors& tensors);

at::Tensor run_cudnn(const graph::Contraction& layer, const RegionTensors& tensors);

}  // namespace fusebench::ops
