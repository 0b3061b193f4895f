// libtorch's own fused calls, as candidates.
#include <ATen/ops/_addmm_activation.h>
#include <ATen/ops/cudnn_convolution_relu.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/linear.h>

#include "bench/models/registry.h"

namespace fusebench {
namespace {

Forward addmm_activation(const Problem& /*problem*/) {
  return [](const Tensors& t) {
    return Tensors{at::_addmm_activation(t.at(2), t.at(0), t.at(1).t(), 1, 1, /*use_gelu=*/true)};
  };
}

std::optional<Variant> tanh_form_on_cuda(c10::DeviceType device) {
  if (device != c10::kCUDA) return std::nullopt;
  return Variant{"it computes GELU's tanh form, not the model's exact GELU", [](const Tensors& t) {
                   return Tensors{at::gelu(at::linear(t.at(0), t.at(1), t.at(2)), "tanh")};
                 }};
}

Forward cudnn_convolution_relu(const Problem& problem) {
  return [stride = problem.sizes.at("stride"), padding = problem.sizes.at("padding")](const Tensors& t) {
    return Tensors{at::cudnn_convolution_relu(t.at(0), t.at(1), t.at(2), {stride, stride}, {padding, padding},
                                              /*dilation=*/{1, 1}, /*groups=*/1)};
  };
}

}  // namespace

void register_library_candidates(Registry& registry) {
  registry.add(Candidate{.model = "linear_gelu",
                         .name = "library",
                         .prepare = addmm_activation,
                         .engine = [] { return std::string("_addmm_activation"); },
                         .has_gradients = false,
                         .variant = tanh_form_on_cuda});
  registry.add(Candidate{.model = "conv_relu",
                         .name = "library",
                         .prepare = cudnn_convolution_relu,
                         .supports = [](c10::DeviceType device, Precision) { return device == c10::kCUDA; },
                         .engine = [] { return std::string("cudnn_convolution_relu"); },
                         .has_gradients = false});
}

}  // namespace fusebench
