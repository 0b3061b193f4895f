// The sizes and strides of a region's results, which may be symbolic, and how its tensors lie in memory.
#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

#include "kernels/plan/formulas.h"
#include "kernels/plan/region.h"

namespace fusebench::ops {

using Tensors = std::vector<at::Tensor>;

// A region's tensors by their parts. The weight of a linear layer has its features first.
struct RegionTensors {
  RegionTensors(const plan::Region& region, at::TensorList tensors);

  at::Tensor x, weight, bias;
  Tensors operands;  // With their trailing dimensions.
};

at::ScalarType scalar_type_of(epilogue::Dtype dtype);

// Throws an error that names the tensor at fault.
void check_tensors(const plan::Region& region, const RegionTensors& tensors, const char* op = "fused",
                   const char* bias_name = "bias");

c10::SymDimVector result_sizes(const plan::Region& region, const RegionTensors& tensors);
at::Tensor empty_result(const plan::Region& region, const RegionTensors& tensors, at::ScalarType dtype);

// `tensor` with the layout of the region's results.
at::Tensor laid_out_as_result(const plan::Region& region, const RegionTensors& tensors,
                              const at::Tensor& tensor);

// Also for a Meta tensor, whose storage is taken to start so.
bool starts_on_16_bytes(const at::Tensor& tensor);
plan::TensorLayout layout_of(const at::Tensor& tensor);
plan::TensorLayout layout_of_result(const plan::Region& region, const RegionTensors& tensors);

// How the result of a layer lies in memory. With one pixel for each image, it is both.
struct ResultOrder {
  bool is_contiguous, is_channels_last;
};
ResultOrder order_of_layer_result(const plan::Region& region, const RegionTensors& tensors);

// Counted from the end: -1 for a linear layer.
inline int64_t channel_dimension(const graph::Contraction& layer) { return -1 - layer.spatial_dimensions(); }

// `result` must be dense.
epilogue::Extent extent_of(const graph::Contraction& layer, const at::Tensor& result);

// Throws unless the operand broadcasts to the result.
void check_fits(const at::Tensor& operand, at::IntArrayRef result_sizes);

// Gives the pass its extent and, from `first` on, its inputs. An operand that no three strides describe is
// replaced by a dense copy, so `operands` must outlive the pass.
void describe_inputs(const graph::Contraction& layer, const at::Tensor& result, Tensors& operands, int first,
                     epilogue::TailPass& pass);

}  // namespace fusebench::ops
