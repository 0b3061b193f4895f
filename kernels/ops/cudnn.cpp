#include "kernels/ops/cudnn.h"

#include <ATen/Context.h>
#include <ATen/ops/cudnn_convolution_relu.h>

#include <algorithm>
#include <limits>
#include <span>

namespace fusebench::ops {
namespace {

// A slope of zero differs from it only in making NaN of minus infinity.
bool is_a_relu(const Chain& chain) {
  using epilogue::Op;
  int rectifiers = 0;
  for (const auto& [op, a, b] : std::span(chain.steps, chain.size)) {
    if (op == Op::Multiply && a == 1) continue;
    if (op != Op::Relu && !(op == Op::LeakyRelu && a == 0)) return false;
    ++rectifiers;
  }
  return rectifiers > 0;
}

// It promises nothing about NaN, and this is the first version that we have seen pass it on.
bool has_a_trusted_cudnn() {
  constexpr int64_t kLeastVersion = 91900;
  static const bool is_trusted = at::Context::hasCuDNN() && at::Context::versionCuDNN() >= kLeastVersion;
  return is_trusted && at::globalContext().userEnabledCuDNN();
}

}  // namespace

bool suits_cudnn(const graph::Contraction& layer, const Chain& chain, const RegionTensors& tensors) {
  const auto lies_as_it_wants = [](const at::Tensor& tensor) {
    return tensor.is_contiguous(at::MemoryFormat::ChannelsLast) && starts_on_16_bytes(tensor);
  };
  if (layer.spatial_dimensions() != 2 || layer.transposed || !layer.has_bias || !is_a_relu(chain) ||
      !lies_as_it_wants(tensors.x) || !lies_as_it_wants(tensors.weight) || !tensors.bias.is_contiguous() ||
      !starts_on_16_bytes(tensors.bias))
    return false;
  // Unlike libtorch's plain convolution, this call does not cut up a batch that 32 bits cannot count.
  const int64_t padded_pixels =
      (tensors.x.size(2) + 2 * layer.padding[0]) * (tensors.x.size(3) + 2 * layer.padding[1]);
  const int64_t channels = std::max(tensors.weight.size(0), tensors.weight.size(1));
  return tensors.x.size(0) * channels * padded_pixels <= std::numeric_limits<int32_t>::max() &&
         has_a_trusted_cudnn();
}

at::Tensor run_cudnn(const graph::Contraction& layer, const RegionTensors& tensors) {
  return at::cudnn_convolution_relu(tensors.x, tensors.weight, tensors.bias, layer.stride, layer.padding,
                                    layer.dilation, layer.groups);
}

}  // namespace fusebench::ops
