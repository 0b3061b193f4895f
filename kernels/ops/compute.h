// The computations behind the ops, below autograd, on CPU and CUDA tensors that have been checked.
#pragma once

#include <tuple>

#include "kernels/ops/call.h"
#include "kernels/ops/layout.h"

namespace fusebench::ops {

Tensors compute_forward(const plan::Region& region, const RegionTensors& tensors);

// What compute_forward() would use on `device`, for tensors that need have no data.
std::string_view engine_for(const plan::Region& region, const RegionTensors& tensors, c10::Device device);

// What the choice of an engine goes by, for a region with a layer.
plan::LayerStep layer_step_of(const plan::Region& region, const RegionTensors& tensors, const plan::Gpu& gpu);

void set_last_engine(const std::string& name);

// For a region whose tail is a chain: the gradient by the layer's result, and 2 x channels sums, which are
// the gradients by the bias and by the parameter. `saved` is the region's output, or else the chain's input.
// With `turns` the gradient is channels-last, though `saved` is not.
std::tuple<at::Tensor, at::Tensor> compute_chain_backward(const plan::Region& region,
                                                          const at::Tensor& upstream, const at::Tensor& saved,
                                                          const at::Tensor& parameter, bool from_output,
                                                          bool turns);
at::Tensor empty_gradient(const at::Tensor& saved, bool turns);

}  // namespace fusebench::ops
