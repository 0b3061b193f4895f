// The built-in models whose shapes are layers of well-known networks.
#include "bench/models/builtins.h"
#include "bench/models/families.h"
#include "reference/conv_relu.h"
#include "reference/linear_gelu.h"

namespace fusebench {
namespace {

constexpr const char* kLayers = "layers";

Model linear_gelu_model() {
  constexpr LinearSizes kBert{16384, 768, 3072};
  Model model =
      linear_model({.name = "linear_gelu", .reference = reference::linear_gelu, .documented = kBert});
  const auto add = [&](const char* name, const LinearSizes& sizes) {
    model.shapes.push_back({name, named(sizes), kLayers});
  };
  add("bert", kBert);
  add("vit-l", {12608, 1024, 4096});
  add("llama-prefill", {8192, 4096, 14336});
  add("llama-decode", {16, 4096, 14336});
  add("dlrm", {65536, 512, 256});
  add("mlp-small", {256, 1024, 1024});
  return model;
}

// With "same" padding.
Sizes layer_sizes(const ConvolutionSizes& sizes, int64_t kernel = 3, int64_t stride = 1) {
  return named(sizes, {.kernel = kernel, .stride = stride, .padding = kernel / 2});
}

Model conv_relu_model() {
  const Sizes resnet_56 = layer_sizes({128, 64, 56, 56, 64});
  const auto forward = [](const Problem& problem) -> Forward {
    return [stride = problem.sizes.at("stride"), padding = problem.sizes.at("padding")](const Tensors& t) {
      return Tensors{reference::conv_relu(t.at(0), t.at(1), t.at(2), stride, padding)};
    };
  };
  Model model{.name = "conv_relu",
              .shapes = {{"documented", resnet_56},
                         {"small", layer_sizes({16, 32, 48, 48, 64})},
                         {"ragged", layer_sizes({3, 19, 21, 37, 27})}},
              .cuda_precision = Precision::tf32,
              .problem = [](const Sizes& sizes) { return windowed_convolution_problem("conv_relu", sizes); },
              .reference = forward};
  const auto add = [&](const std::string& name, Sizes sizes) {
    model.shapes.push_back({name, sizes, kLayers});
    sizes["channels_last"] = 1;
    model.shapes.push_back({name + "-nhwc", sizes, kLayers});
  };
  add("resnet-56", resnet_56);
  add("resnet-28", layer_sizes({128, 128, 28, 28, 128}));
  add("resnet-14", layer_sizes({128, 256, 14, 14, 256}));
  add("resnet-1x1", layer_sizes({128, 256, 56, 56, 64}, /*kernel=*/1));
  add("resnet-stem", layer_sizes({128, 3, 224, 224, 64}, /*kernel=*/7, /*stride=*/2));
  add("vgg-224", layer_sizes({32, 64, 224, 224, 64}));
  add("unet-320", layer_sizes({16, 320, 64, 64, 320}));
  return model;
}

}  // namespace

void register_network_layers(Registry& registry) {
  add_builtin(registry, linear_gelu_model());
  add_builtin(registry, conv_relu_model());
}

}  // namespace fusebench
