// From a list of stages to what the kernels take.
#pragma once

#include "kernels/epilogue/pass.h"
#include "kernels/ops/fused.h"

namespace fusebench::ops {

bool reads_parameter(const Stages& stages);

// The bias and the parameter must be contiguous, and outlive the result.
epilogue::ChannelValues channel_values(const at::Tensor& bias, const at::Tensor& parameter);
epilogue::Epilogue make_epilogue(const Stages& stages, const at::Tensor& bias, const at::Tensor& parameter);

// Without a layer the chain's input is the caller's own tensor, which costs nothing to keep and is exact.
epilogue::Derivative<double> make_derivative(const Layer& layer, const Stages& stages);

epilogue::Dtype dtype_of(const at::Tensor& tensor);

// `result` must be dense.
epilogue::Extent extent_of(const Layer& layer, const at::Tensor& result);

}  // namespace fusebench::ops
