#include "kernels/ops/layer_shapes.h"

#include <ATen/TensorUtils.h>
#include <c10/util/accumulate.h>

#include <algorithm>

namespace fusebench::ops {
namespace {

using cuda::sm90::ProductShape;

bool are_small(std::initializer_list<int64_t> counts) {
  constexpr int64_t kMostCount = int64_t{1} << 29;
  return std::max(counts) <= kMostCount;
}

std::optional<ProductShape> linear_shape(const at::Tensor& x, const at::Tensor& weight) {
  const at::DimVector sizes{x.numel() / x.size(-1), x.size(-1)};
  if (!are_small({sizes[0], sizes[1], weight.size(0)})) return {};
  // Rows that have no common stride are copied into dense ones.
  const auto strides = at::detail::computeStride(x.sizes(), x.strides(), sizes);
  const bool is_matrix = x.dim() == 2;
  return ProductShape{.batch = static_cast<int>(sizes[0]),
                      .in_channels = static_cast<int>(sizes[1]),
                      .out_channels = static_cast<int>(weight.size(0)),
                      .x_batch_stride = is_matrix ? x.stride(0) : (strides ? (*strides)[0] : sizes[1]),
                      .x_channel_stride = strides ? x.stride(-1) : 1,
                      .weight_out_stride = weight.stride(0),
                      .weight_in_stride = weight.stride(1),
                      .x_aligned = !strides || starts_on_16_bytes(x),
                      .weight_aligned = starts_on_16_bytes(weight)};
}

// `out` has the result's channels and pixels.
std::optional<ProductShape> convolution_shape(const graph::Contraction& layer, const at::Tensor& x,
                                              const at::Tensor& weight, at::IntArrayRef out) {
  const int64_t rank = layer.spatial_dimensions();
  const bool is_batched = x.dim() == weight.dim();
  const at::IntArrayRef in = x.sizes().slice(is_batched ? 1 : 0);
  if (!are_small({is_batched ? x.size(0) : 1, in[0], out[0], c10::multiply_integers(in.slice(1)),
                  c10::multiply_integers(out.slice(1)), c10::multiply_integers(weight.sizes().slice(2))}))
    return {};
  ProductShape shape{.batch = is_batched ? static_cast<int>(x.size(0)) : 1,
                     .in_channels = static_cast<int>(in[0]),
                     .out_channels = static_cast<int>(out[0]),
                     .x_batch_stride = x.stride(0),
                     .x_channel_stride = x.stride(-1 - rank),
                     .weight_out_stride = weight.stride(layer.transposed ? 1 : 0),
                     .weight_in_stride = weight.stride(layer.transposed ? 0 : 1),
                     .x_aligned = starts_on_16_bytes(x),
                     .weight_aligned = starts_on_16_bytes(weight)};
  for (int64_t i = 0; i < rank; ++i) {
    const int64_t reach = (weight.size(i + 2) - 1) * layer.dilation[i];
    if (!are_small({layer.stride[i], layer.padding[i], layer.dilation[i], reach})) return {};
    // A transposed convolution is an ordinary one, with its taps reversed, of an input that is spread out.
    cuda::sm90::Axis& axis = shape.axes[3 - rank + i];
    axis = {.size = static_cast<int>(in[i + 1]),
            .out = static_cast<int>(out[i + 1]),
            .kernel = static_cast<int>(weight.size(i + 2)),
            .stride = static_cast<int>(layer.transposed ? 1 : layer.stride[i]),
            .padding = static_cast<int>(layer.transposed ? reach - layer.padding[i] : layer.padding[i]),
            .dilation = static_cast<int>(layer.dilation[i]),
            .x_stride = x.stride(i - rank),
            .weight_stride = layer.transposed ? -weight.stride(i + 2) : weight.stride(i + 2),
            .spread = static_cast<int>(layer.transposed ? layer.stride[i] : 1)};
    // What a single tap skips is no part of the image, and so is not packed.
    if (axis.kernel == 1 && axis.padding == 0 && !layer.transposed)
      axis.size = axis.out, axis.x_stride *= std::exchange(axis.stride, 1);
  }
  return shape;
}

std::optional<cuda::sm90::ConvShape> resident_shape(const graph::Contraction& layer, const at::Tensor& x,
                                                    const at::Tensor& weight, at::IntArrayRef out) {
  const bool spreads = layer.transposed && layer.stride == std::vector<int64_t>{2, 2};
  if ((!spreads && layer.stride != std::vector<int64_t>{1, 1}) ||
      layer.dilation != std::vector<int64_t>{1, 1})
    return {};
  // With a stride of 1, run_engine() reverses a transposed convolution's taps.
  const auto padding = [&](int64_t axis) {
    return layer.transposed && !spreads ? weight.size(2 + axis) - 1 - layer.padding[axis]
                                        : layer.padding[axis];
  };
  return cuda::sm90::ConvShape{.transposed = spreads,
                               .batch = x.dim() == 4 ? x.size(0) : 1,
                               .in_channels = x.size(-3),
                               .height = x.size(-2),
                               .width = x.size(-1),
                               .out_channels = out[0],
                               .out_height = out[1],
                               .out_width = out[2],
                               .kernel_height = weight.size(2),
                               .kernel_width = weight.size(3),
                               .pad_height = padding(0),
                               .pad_width = padding(1)};
}

}  // namespace

plan::LayerStep shapes_of(const plan::Region& region, const RegionTensors& tensors) {
  const graph::Contraction& layer = region.layer;
  const ResultOrder order = order_of_layer_result(region, tensors);
  if (!layer.is_convolution())
    return {.product = order.is_contiguous ? linear_shape(tensors.x, tensors.weight) : std::nullopt,
            .is_linear = true};
  if (layer.groups != 1) return {};
  const c10::SymDimVector sizes = result_sizes(region, tensors);
  const at::IntArrayRef out =
      c10::asIntArrayRefUnchecked(sizes).slice(sizes.size() + channel_dimension(layer));
  plan::LayerStep step;
  if (order.is_contiguous) step.convolution = resident_shape(layer, tensors.x, tensors.weight, out);
  if (order.is_contiguous || order.is_channels_last)
    step.product = convolution_shape(layer, tensors.x, tensors.weight, out);
  if (step.product) step.product->planar_output = !order.is_channels_last;
  return step;
}

const void* first_tap_of(const at::Tensor& weight, const ProductShape& shape) {
  const char* first = static_cast<const char*>(weight.const_data_ptr());
  for (const cuda::sm90::Axis& axis : shape.axes)
    first -= std::min<int64_t>(axis.weight_stride, 0) * (axis.kernel - 1) * weight.element_size();
  return first;
}

}  // namespace fusebench::ops
