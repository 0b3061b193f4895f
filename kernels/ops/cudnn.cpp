#include "kernels/ops/cudnn.h"

#include <ATen/Context.h>
#include <ATen/ops/cudnn_convolution_relu.h>
#include <ATen/ops/full_like.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <span>

#include "kernels/ops/cuda_engines.h"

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

// The version that its costs and our tests are from.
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

bool cudnn_passes_nan_on(const graph::Contraction& layer, const RegionTensors& tensors) {
  constexpr size_t kMostKeptAnswers = 4096;
  thread_local std::map<std::vector<int64_t>, bool> answers;  // as libtorch keeps its choices
  const at::Context& context = at::globalContext();
  std::vector<int64_t> key{tensors.x.device().index(), static_cast<int64_t>(tensors.x.scalar_type()),
                           context.deterministicCuDNN() || context.deterministicAlgorithms() ? 1 : 0,
                           allows_tf32(layer) ? 1 : 0};
  for (const at::IntArrayRef list : {tensors.x.sizes(), tensors.weight.sizes(), at::IntArrayRef(layer.stride),
                                     at::IntArrayRef(layer.padding)})
    key.insert(key.end(), list.begin(), list.end());
  if (const auto found = answers.find(key); found != answers.end()) return found->second;
  if (is_capturing(tensors.x.device())) return false;
  if (answers.size() == kMostKeptAnswers) answers.clear();
  RegionTensors probe = tensors;
  probe.bias = at::full_like(tensors.bias, NAN);
  return answers[key] = std::isnan(run_cudnn(layer, probe)[0][0][0][0].item<float>());
}

at::Tensor run_cudnn(const graph::Contraction& layer, const RegionTensors& tensors) {
  return at::cudnn_convolution_relu(tensors.x, tensors.weight, tensors.bias, layer.stride, layer.padding,
                                    layer.dilation, layer.groups);
}

}  // namespace fusebench::ops
