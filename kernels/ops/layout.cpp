#include "kernels/ops/layout.h"

#include <ATen/ExpandUtils.h>

#include <algorithm>
#include <numeric>
#include <span>

#include "kernels/graph/maps.h"
#include "kernels/ops/aten.h"
#include "kernels/plan/plan.h"

namespace fusebench::ops {
namespace {

using graph::Contraction;

c10::SymInt output_channels(const Contraction& layer, const at::Tensor& weight) {
  return layer.is_convolution() && layer.transposed ? weight.sym_size(1) * layer.groups : weight.sym_size(0);
}

// Before any check that it is positive.
c10::SymInt output_extent(const Contraction& layer, const RegionTensors& tensors, int64_t axis) {
  const c10::SymInt input = tensors.x.sym_size(axis - layer.spatial_dimensions());
  const c10::SymInt kernel = (tensors.weight.sym_size(axis + 2) - 1) * layer.dilation[axis] + 1;
  const int64_t stride = layer.stride[axis];
  const int64_t padding = 2 * layer.padding[axis];
  if (layer.transposed) return (input - 1) * stride - padding + kernel + layer.output_padding[axis];
  return (input + padding - kernel + stride) / stride;
}

void check_convolution(const Contraction& layer, const RegionTensors& tensors, const char* op) {
  const auto& [x, weight, bias, operands] = tensors;
  const int64_t rank = layer.spatial_dimensions() + 2;
  TORCH_CHECK(x.dim() == rank - 1 || x.dim() == rank, op, ": x must have ", rank - 1, " or ", rank,
              " dimensions, not ", x.dim());
  TORCH_CHECK(weight.dim() == rank, op, ": weight must have ", rank, " dimensions, not ", weight.dim());
  const c10::SymInt in_channels = layer.transposed ? weight.sym_size(0) : weight.sym_size(1) * layer.groups;
  TORCH_CHECK(in_channels == x.sym_size(1 - rank), op, ": weight takes ", in_channels,
              " input channels, but x has ", x.sym_size(1 - rank));
  for (int64_t axis = 0; axis < layer.spatial_dimensions(); ++axis) {
    const int64_t stride = layer.stride[axis];
    const int64_t extra = layer.output_padding[axis];
    TORCH_CHECK(stride > 0, op, ": stride must be positive, not ", stride);
    TORCH_CHECK(layer.padding[axis] >= 0, op, ": padding must not be negative");
    TORCH_CHECK(extra >= 0 && extra < std::max(stride, layer.dilation[axis]), op,
                ": output_padding must be from 0 to below the stride (", stride, "), not ", extra);
    TORCH_CHECK(output_extent(layer, tensors, axis) > 0, op, ": x of size ", x.sym_sizes(),
                " is too small for weight of size ", weight.sym_sizes(), " with this padding");
  }
}

void check_linear(const RegionTensors& tensors, const char* op) {
  const auto& [x, weight, bias, operands] = tensors;
  TORCH_CHECK(x.dim() >= 1, op, ": x must have at least 1 dimension");
  TORCH_CHECK(weight.dim() == 2, op, ": weight must have 2 dimensions, not ", weight.dim());
  TORCH_CHECK(weight.sym_size(1) == x.sym_size(-1), op, ": weight takes ", weight.sym_size(1),
              " input features, but x has ", x.sym_size(-1));
}

// As for libtorch's own layers: channels-last if a 2-D convolution's input or weight is.
c10::DimVector order_of_result(const plan::Region& region, const RegionTensors& tensors) {
  if (!region.order.empty()) return {region.order.begin(), region.order.end()};
  const at::Tensor& x = tensors.x;
  c10::DimVector order(x.dim());
  std::iota(order.begin(), order.end(), 0);
  const auto is_channels_last = [](const at::Tensor& tensor) {
    return (tensor.dim() == 3 ? tensor.unsqueeze(0) : tensor).suggest_memory_format() ==
           at::MemoryFormat::ChannelsLast;
  };
  if (region.layer.spatial_dimensions() == 2 && (is_channels_last(x) || is_channels_last(tensors.weight)))
    std::rotate(order.end() - 3, order.end() - 2, order.end());
  return order;
}

c10::SymDimVector dense_strides(c10::SymIntArrayRef sizes, at::IntArrayRef order) {
  TORCH_CHECK(order.size() == sizes.size(), "fusebench: the region is for results of ", order.size(),
              " dimensions");
  c10::SymDimVector strides(sizes.size());
  c10::SymInt stride = 1;
  for (size_t i = order.size(); i-- > 0;) {
    strides[order[i]] = stride;
    stride *= sizes[order[i]].max(1);
  }
  return strides;
}

bool strides_agree(at::IntArrayRef sizes, at::IntArrayRef first, at::IntArrayRef second) {
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (sizes[i] > 1 && first[i] != second[i]) return false;
  }
  return true;
}

// The one stride that takes `strides` through these dimensions in order, if there is one.
std::optional<int64_t> joint_stride(std::span<const int64_t> dimensions, at::IntArrayRef sizes,
                                    at::IntArrayRef strides) {
  for (size_t i = 1; i < dimensions.size(); ++i) {
    if (strides[dimensions[i - 1]] != strides[dimensions[i]] * sizes[dimensions[i]]) return std::nullopt;
  }
  return dimensions.empty() ? 0 : strides[dimensions.back()];
}

// The result's dimensions of more than one element, in memory's order, cut before and after one of them.
struct Cut {
  std::span<const int64_t> outer, channels, inner;

  Cut(std::span<const int64_t> order, size_t position, size_t count)
      : outer(order.first(position)),
        channels(order.subspan(position, count)),
        inner(order.subspan(position + count)) {}

  [[nodiscard]] std::optional<epilogue::TailInput> input_of(const at::Tensor& operand,
                                                            const at::Tensor& result) const {
    const at::IntArrayRef sizes = result.sizes();
    const auto strides = at::inferExpandGeometry_dimvector(operand.sizes(), operand.strides(), sizes).strides;
    epilogue::TailInput input{operand.const_data_ptr(), plan::dtype_of(operand.scalar_type())};
    if (strides_agree(sizes, strides, result.strides())) return input;
    const auto by_outer = joint_stride(outer, sizes, strides);
    const auto by_inner = joint_stride(inner, sizes, strides);
    if (!by_outer || !by_inner) return std::nullopt;
    input.access = *by_outer == 0 && *by_inner == 0 ? epilogue::Access::ByChannel : epilogue::Access::Strided;
    input.outer_stride = *by_outer;
    input.channel_stride = channels.empty() ? 0 : strides[channels[0]];
    input.inner_stride = *by_inner;
    return input;
  }
};

}  // namespace

RegionTensors::RegionTensors(const plan::Region& region, at::TensorList tensors) {
  const Contraction& layer = region.layer;
  TORCH_CHECK(std::ssize(tensors) == layer.tensors() + region.operands(), "fusebench: the region takes ",
              layer.tensors() + region.operands(), " tensors, not ", tensors.size());
  for (const at::Tensor& tensor : tensors) TORCH_CHECK(tensor.defined(), "fusebench: a tensor is undefined");
  for (int i = 0; i < region.operands(); ++i) {
    at::Tensor& operand = operands.emplace_back(tensors[layer.tensors() + i]);
    for (int64_t added = 0; added < region.trailing_ones[i]; ++added) operand = operand.unsqueeze(-1);
  }
  x = layer.exists() ? tensors[0] : operands[0];
  if (layer.exists()) weight = layer.transposed && !layer.is_convolution() ? tensors[1].t() : tensors[1];
  if (layer.exists() && layer.has_bias) bias = tensors[2];
}

at::ScalarType scalar_type_of(epilogue::Dtype dtype) {
  return std::array{at::kFloat, at::kDouble, at::kHalf, at::kBFloat16, at::kBool}.at(
      static_cast<size_t>(dtype));
}

void check_tensors(const plan::Region& region, const RegionTensors& tensors, const char* op,
                   const char* bias_name) {
  const auto& [x, weight, bias, operands] = tensors;
  for (const at::Tensor& operand : operands) {
    TORCH_CHECK(operand.device() == x.device(), op, ": an operand is on ", operand.device(), ", but x is on ",
                x.device());
    TORCH_CHECK(graph::is_float(operand.scalar_type()) || operand.scalar_type() == at::kBool, op,
                ": an operand is ", operand.scalar_type());
  }
  if (!region.layer.exists()) return;
  TORCH_CHECK(graph::is_float(x.scalar_type()), op, ": x must be float32, float64, float16 or bfloat16, not ",
              x.scalar_type());
  for (const auto& [tensor, name] : {std::pair{&weight, "weight"}, {&bias, bias_name}}) {
    if (!tensor->defined()) continue;
    TORCH_CHECK(tensor->scalar_type() == x.scalar_type(), op, ": ", name, " is ", tensor->scalar_type(),
                ", but x is ", x.scalar_type());
    TORCH_CHECK(tensor->device() == x.device(), op, ": ", name, " is on ", tensor->device(), ", but x is on ",
                x.device());
  }
  region.layer.is_convolution() ? check_convolution(region.layer, tensors, op) : check_linear(tensors, op);
  const c10::SymInt channels = output_channels(region.layer, weight);
  TORCH_CHECK(!bias.defined() || (bias.dim() == 1 && bias.sym_size(0) == channels), op, ": ", bias_name,
              " must have size [", channels, "], not ", bias.sym_sizes());
}

c10::SymDimVector result_sizes(const plan::Region& region, const RegionTensors& tensors) {
  const Contraction& layer = region.layer;
  c10::SymDimVector sizes(tensors.x.sym_sizes().begin(), tensors.x.sym_sizes().end());
  if (!layer.exists()) {
    for (const at::Tensor& operand : std::span(tensors.operands).subspan(1))
      sizes = at::infer_size_symdimvector(sizes, operand.sym_sizes());
    return sizes;
  }
  const int64_t channel = tensors.x.dim() + channel_dimension(layer);
  sizes[channel] = output_channels(layer, tensors.weight);
  for (int64_t axis = 0; axis < layer.spatial_dimensions(); ++axis)
    sizes[channel + 1 + axis] = output_extent(layer, tensors, axis);
  return sizes;
}

at::Tensor empty_result(const plan::Region& region, const RegionTensors& tensors, at::ScalarType dtype) {
  const auto options = tensors.x.options().dtype(dtype);
  if (!region.layer.exists() && region.order.empty()) return at::empty_like(tensors.x, options);
  const c10::SymDimVector sizes = result_sizes(region, tensors);
  return at::empty_strided_symint(sizes, dense_strides(sizes, order_of_result(region, tensors)), options);
}

at::Tensor laid_out_as_result(const plan::Region& region, const RegionTensors& tensors,
                              const at::Tensor& tensor) {
  const c10::SymDimVector symbolic = dense_strides(tensor.sym_sizes(), order_of_result(region, tensors));
  const at::IntArrayRef strides = c10::asIntArrayRefUnchecked(symbolic);
  if (tensor.strides() == strides) return tensor;
  if (strides_agree(tensor.sizes(), tensor.strides(), strides))
    return tensor.as_strided(tensor.sizes(), strides);
  return at::empty_strided(tensor.sizes(), strides, tensor.options()).copy_(tensor);
}

bool starts_on_16_bytes(const at::Tensor& tensor) {
  const int64_t start = tensor.is_meta() ? tensor.storage_offset() * tensor.element_size()
                                         : reinterpret_cast<intptr_t>(tensor.const_data_ptr());
  return start % 16 == 0;
}

plan::TensorLayout layout_of(const at::Tensor& tensor) {
  return {tensor.sizes().vec(), tensor.strides().vec(), plan::dtype_of(tensor.scalar_type()),
          starts_on_16_bytes(tensor)};
}

plan::TensorLayout layout_of_result(const plan::Region& region, const RegionTensors& tensors) {
  const c10::SymDimVector sizes = result_sizes(region, tensors);
  const c10::SymDimVector strides = dense_strides(sizes, order_of_result(region, tensors));
  return {c10::asIntArrayRefUnchecked(sizes).vec(), c10::asIntArrayRefUnchecked(strides).vec(),
          region.output_dtypes[0]};
}

ResultOrder order_of_layer_result(const plan::Region& region, const RegionTensors& tensors) {
  const c10::SymDimVector sizes = result_sizes(region, tensors);
  c10::DimVector order = order_of_result(region, tensors);
  order.erase(std::remove_if(order.begin(), order.end(), [&](int64_t i) { return sizes[i] == 1; }),
              order.end());
  const bool ends_in_channels =
      !order.empty() && order.back() == std::ssize(sizes) + channel_dimension(region.layer);
  return {.is_contiguous = std::is_sorted(order.begin(), order.end()),
          .is_channels_last = ends_in_channels && std::is_sorted(order.begin(), order.end() - 1)};
}

epilogue::Extent extent_of(const Contraction& layer, const at::Tensor& result) {
  const int64_t elements = result.numel();
  if (!layer.exists()) return {1, 1, elements};
  const int64_t channels = result.size(channel_dimension(layer));
  if (elements == 0 || channels == 1) return {1, channels, elements};
  const int64_t inner = result.stride(channel_dimension(layer));
  return {elements / (channels * inner), channels, inner};
}

void check_fits(const at::Tensor& operand, at::IntArrayRef result_sizes) {
  TORCH_CHECK(at::is_expandable_to(operand.sizes(), result_sizes), "fusebench: an operand of size ",
              operand.sizes(), " does not fit a result of size ", result_sizes);
}

void describe_inputs(const Contraction& layer, const at::Tensor& result, Tensors& operands, int first,
                     epilogue::TailPass& pass) {
  c10::DimVector dimensions;
  for (int64_t i = 0; i < result.dim(); ++i) {
    if (result.size(i) > 1) dimensions.push_back(i);
  }
  std::sort(dimensions.begin(), dimensions.end(),
            [&](int64_t a, int64_t b) { return result.stride(a) > result.stride(b); });
  const std::span<const int64_t> order(dimensions.data(), dimensions.size());
  const auto misfits = [&](const Cut& cut) {
    return std::ranges::count_if(operands,
                                 [&](const at::Tensor& operand) { return !cut.input_of(operand, result); });
  };
  // An engine knows the channels of its layer. A pass can take any dimension for them.
  Cut cut(order, 0, 0);
  if (layer.exists()) {
    const int64_t channel = result.dim() + channel_dimension(layer);
    const bool has_many = result.size(channel) > 1;
    const auto is_outside = [&](int64_t i) {
      return has_many ? result.stride(i) > result.stride(channel) : i < channel && i == order[0];
    };
    cut = Cut(order, std::ranges::count_if(order, is_outside), has_many ? 1 : 0);
  } else {
    for (size_t position = 0; position < order.size() && misfits(cut) > 0; ++position) {
      if (misfits(Cut(order, position, 1)) < misfits(cut)) cut = Cut(order, position, 1);
    }
  }
  const auto count = [&](std::span<const int64_t> part) {
    return std::accumulate(part.begin(), part.end(), int64_t{1},
                           [&](int64_t n, int64_t i) { return n * result.size(i); });
  };
  pass.extent = {count(cut.outer), count(cut.channels), result.numel() == 0 ? 0 : count(cut.inner)};
  for (at::Tensor& operand : operands) {
    check_fits(operand, result.sizes());
    auto input = cut.input_of(operand, result);
    if (!input) {
      operand = at::empty_like(result, operand.options()).copy_(operand);
      input = {operand.const_data_ptr(), plan::dtype_of(operand.scalar_type())};
    }
    pass.inputs[first++] = *input;
  }
}

}  // namespace fusebench::ops
