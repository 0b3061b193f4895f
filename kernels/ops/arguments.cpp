#include "kernels/ops/arguments.h"

#include "kernels/epilogue/chain.h"
#include "kernels/ops/aten.h"
#include "kernels/ops/lowering.h"

namespace fusebench::ops {
namespace {

bool is_transposed(const Layer& layer) { return layer.kind == LayerKind::TransposedConvolution; }

c10::SymInt output_channels(const Layer& layer, const at::Tensor& weight) {
  return weight.sym_size(is_transposed(layer) ? 1 : 0);
}

// Before any check that it is positive.
c10::SymInt output_extent(const Layer& layer, const Operands& operands, int axis) {
  const c10::SymInt input = operands.x.sym_size(axis - 2);
  const c10::SymInt kernel = operands.weight.sym_size(axis + 2);
  const int64_t stride = layer.stride.at(axis);
  const int64_t padding = 2 * layer.padding.at(axis);
  if (is_transposed(layer)) return (input - 1) * stride - padding + kernel + layer.output_padding.at(axis);
  return (input + padding - kernel + stride) / stride;
}

void check_convolution(const Layer& layer, const Operands& operands, const char* op) {
  const auto& [x, weight, bias, parameter] = operands;
  TORCH_CHECK(x.dim() == 3 || x.dim() == 4, op, ": x must have 3 or 4 dimensions, not ", x.dim());
  TORCH_CHECK(weight.dim() == 4, op, ": weight must have 4 dimensions, not ", weight.dim());
  const c10::SymInt in_channels = weight.sym_size(is_transposed(layer) ? 0 : 1);
  TORCH_CHECK(in_channels == x.sym_size(-3), op, ": weight takes ", in_channels,
              " input channels, but x has ", x.sym_size(-3));
  for (int axis = 0; axis < 2; ++axis) {
    const int64_t stride = layer.stride.at(axis);
    const int64_t extra = layer.output_padding.at(axis);
    TORCH_CHECK(stride > 0, op, ": stride must be positive, not ", stride);
    TORCH_CHECK(layer.padding.at(axis) >= 0, op, ": padding must not be negative");
    TORCH_CHECK(extra >= 0 && extra < stride, op, ": output_padding must be from 0 to below the stride (",
                stride, "), not ", extra);
    TORCH_CHECK(output_extent(layer, operands, axis) > 0, op, ": x of size ", x.sym_sizes(),
                " is too small for weight of size ", weight.sym_sizes(), " with this padding");
  }
}

void check_linear(const Operands& operands, const char* op) {
  const auto& [x, weight, bias, parameter] = operands;
  TORCH_CHECK(x.dim() >= 1, op, ": x must have at least 1 dimension");
  TORCH_CHECK(weight.dim() == 2, op, ": weight must have 2 dimensions, not ", weight.dim());
  TORCH_CHECK(weight.sym_size(1) == x.sym_size(-1), op, ": weight takes ", weight.sym_size(1),
              " input features, but x has ", x.sym_size(-1));
}

// Either a plain list, or sizes that broadcast along the channels.
bool is_per_channel(const Layer& layer, const at::Tensor& tensor, const c10::SymInt& channels) {
  const int64_t from_end = layer.is_convolution() && tensor.dim() > 1 ? 3 : 1;
  return tensor.sym_numel() == channels && tensor.dim() >= from_end && tensor.sym_size(-from_end) == channels;
}

}  // namespace

void check_arguments(const Layer& layer, const Stages& stages, const Operands& operands,
                     const ArgumentNames& names) {
  const auto& [x, weight, bias, parameter] = operands;
  const char* op = names.op;
  TORCH_CHECK(x.defined(), op, ": x is undefined");
  const at::ScalarType dtype = x.scalar_type();
  TORCH_CHECK(dtype == at::kFloat || dtype == at::kDouble || dtype == at::kHalf || dtype == at::kBFloat16, op,
              ": x must be float32, float64, float16 or bfloat16, not ", dtype);
  for (const auto& [tensor, name] :
       {std::pair{&weight, "weight"}, {&bias, names.bias}, {&parameter, names.parameter}}) {
    if (!tensor->defined()) continue;
    TORCH_CHECK(layer.kind != LayerKind::None, op, ": ", name, " needs a layer");
    TORCH_CHECK(tensor->scalar_type() == dtype, op, ": ", name, " is ", tensor->scalar_type(), ", but x is ",
                dtype);
    TORCH_CHECK(tensor->device() == x.device(), op, ": ", name, " is on ", tensor->device(), ", but x is on ",
                x.device());
  }
  TORCH_CHECK(stages.size() <= epilogue::kMaxStages, op, ": at most ", epilogue::kMaxStages, " stages, not ",
              stages.size());
  TORCH_CHECK(parameter.defined() || !reads_parameter(stages), op, ": ", names.parameter, " is undefined");
  if (layer.kind == LayerKind::None) return;

  TORCH_CHECK(weight.defined(), op, ": weight is undefined");
  if (layer.is_convolution()) {
    check_convolution(layer, operands, op);
  } else {
    check_linear(operands, op);
  }
  const c10::SymInt channels = output_channels(layer, weight);
  TORCH_CHECK(!bias.defined() || (bias.dim() == 1 && bias.sym_size(0) == channels), op, ": ", names.bias,
              " must have size [", channels, "], not ", bias.sym_sizes());
  TORCH_CHECK(
      !parameter.defined() || parameter.sym_numel() == 1 || is_per_channel(layer, parameter, channels), op,
      ": ", names.parameter, " must have one value, or one for each of the ", channels,
      " output channels, not size ", parameter.sym_sizes());
}

c10::SymDimVector output_sizes(const Layer& layer, const Operands& operands) {
  c10::SymDimVector sizes(operands.x.sym_sizes().begin(), operands.x.sym_sizes().end());
  if (layer.kind == LayerKind::None) return sizes;
  const int64_t channel = channel_dimension(layer, operands.x);
  sizes[channel] = output_channels(layer, operands.weight);
  if (layer.is_convolution()) {
    for (int axis = 0; axis < 2; ++axis) sizes[channel + 1 + axis] = output_extent(layer, operands, axis);
  }
  return sizes;
}

at::MemoryFormat output_format(const Layer& layer, const Operands& operands) {
  constexpr auto kChannelsLast = at::MemoryFormat::ChannelsLast;
  const bool channels_last = layer.is_convolution() && operands.x.dim() == 4 &&
                             (operands.x.suggest_memory_format() == kChannelsLast ||
                              operands.weight.suggest_memory_format() == kChannelsLast);
  return channels_last ? kChannelsLast : at::MemoryFormat::Contiguous;
}

at::Tensor empty_output(const Layer& layer, const Operands& operands) {
  if (layer.kind == LayerKind::None) return at::empty_like(operands.x);
  return at::empty_symint(output_sizes(layer, operands),
                          operands.x.options().memory_format(output_format(layer, operands)));
}

}  // namespace fusebench::ops
