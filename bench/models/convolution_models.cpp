// The built-in convolutions and transposed convolutions.
#include "bench/models/builtins.h"
#include "bench/models/families.h"
#include "reference/conv_divide_leaky_relu.h"
#include "reference/conv_hardswish_relu.h"
#include "reference/conv_min_add_scale.h"
#include "reference/conv_mish_mish.h"
#include "reference/conv_multiply_leaky_relu_gelu.h"
#include "reference/conv_relu_add.h"
#include "reference/conv_relu_hardswish.h"
#include "reference/conv_subtract_mish.h"
#include "reference/conv_transpose_add_clamp_scale.h"
#include "reference/conv_transpose_min_gelu.h"
#include "reference/conv_transpose_mish_hardtanh.h"
#include "reference/conv_transpose_subtract_tanh.h"

namespace fusebench {

void register_convolution_models(Registry& registry) {
  constexpr ConvolutionSizes kBeforeUpsampling{16, 32, 32, 32, 32};
  constexpr ConvolutionSizes kFewChannels{32, 8, 56, 56, 64};

  add_builtin(registry, convolution_model({.name = "conv_transpose_add_clamp_scale",
                                           .reference = reference::conv_transpose_add_clamp_scale,
                                           .parameter = Parameter::per_channel,
                                           .upsampling = Upsampling{.padding = 1, .output_padding = 1},
                                           .documented = {128, 64, 128, 128, 64},
                                           .small = kBeforeUpsampling}));
  add_builtin(registry, convolution_model({.name = "conv_transpose_subtract_tanh",
                                           .reference = reference::conv_transpose_subtract_tanh,
                                           .parameter = Parameter::per_channel,
                                           .kernel = 4,
                                           .upsampling = Upsampling{.padding = 1, .output_padding = 1},
                                           .documented = {32, 64, 256, 256, 64},
                                           .small = kBeforeUpsampling}));
  add_builtin(registry, convolution_model({.name = "conv_transpose_mish_hardtanh",
                                           .reference = reference::conv_transpose_mish_hardtanh,
                                           .upsampling = Upsampling{.padding = 1, .output_padding = 1},
                                           .documented = {128, 64, 128, 128, 64},
                                           .small = kBeforeUpsampling}));
  add_builtin(registry, convolution_model({.name = "conv_transpose_min_gelu",
                                           .reference = reference::conv_transpose_min_gelu,
                                           .kernel = 4,
                                           .upsampling = Upsampling{},
                                           .documented = {128, 64, 64, 64, 128},
                                           .small = kBeforeUpsampling}));
  add_builtin(registry, convolution_model({.name = "conv_relu_add",
                                           .reference = reference::conv_relu_add,
                                           .parameter = Parameter::per_channel,
                                           .documented = {128, 64, 128, 128, 128}}));
  add_builtin(registry, convolution_model({.name = "conv_mish_mish",
                                           .reference = reference::conv_mish_mish,
                                           .documented = {64, 64, 256, 256, 128}}));
  add_builtin(registry, convolution_model({.name = "conv_min_add_scale",
                                           .reference = reference::conv_min_add_scale,
                                           .parameter = Parameter::per_channel,
                                           .documented = {128, 64, 128, 128, 128}}));
  add_builtin(registry, convolution_model({.name = "conv_multiply_leaky_relu_gelu",
                                           .reference = reference::conv_multiply_leaky_relu_gelu,
                                           .parameter = Parameter::per_channel,
                                           .documented = {64, 64, 256, 256, 64}}));
  add_builtin(registry, convolution_model({.name = "conv_relu_hardswish",
                                           .reference = reference::conv_relu_hardswish,
                                           .documented = {128, 8, 128, 128, 64},
                                           .small = kFewChannels}));
  add_builtin(registry, convolution_model({.name = "conv_hardswish_relu",
                                           .reference = reference::conv_hardswish_relu,
                                           .documented = {128, 8, 128, 128, 64},
                                           .small = kFewChannels}));
  add_builtin(registry, convolution_model({.name = "conv_divide_leaky_relu",
                                           .reference = reference::conv_divide_leaky_relu,
                                           .documented = {128, 8, 128, 128, 64},
                                           .small = kFewChannels}));
  add_builtin(registry, convolution_model({.name = "conv_subtract_mish",
                                           .reference = reference::conv_subtract_mish,
                                           .documented = {128, 8, 256, 256, 64},
                                           .small = kFewChannels}));
}

}  // namespace fusebench
