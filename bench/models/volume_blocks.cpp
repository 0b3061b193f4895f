// The built-in 3-D convolutions.
#include "bench/models/blocks.h"
#include "bench/models/builtins.h"
#include "reference/conv3d_group_norm_mean.h"
#include "reference/conv3d_group_norm_min_clamp.h"
#include "reference/conv3d_hardswish_group_norm_mean.h"
#include "reference/conv3d_instance_norm_clamp_max.h"
#include "reference/conv3d_leaky_relu_clamp_gelu.h"
#include "reference/conv3d_max_pool_logsumexp_relu.h"
#include "reference/conv3d_max_pool_mean_sum.h"
#include "reference/conv3d_min_softmax.h"
#include "reference/conv3d_mish_tanh.h"
#include "reference/conv3d_multiply_tanh_sigmoid.h"
#include "reference/conv3d_relu_gelu_sigmoid_add.h"
#include "reference/conv3d_softmax_max_pool.h"
#include "reference/conv3d_transpose_batch_norm_avg_pool.h"
#include "reference/conv3d_transpose_batch_norm_centre.h"
#include "reference/conv3d_transpose_batch_norm_mean.h"
#include "reference/conv3d_transpose_clamp_divide.h"
#include "reference/conv3d_transpose_clamp_softmax.h"
#include "reference/conv3d_transpose_layer_norm_gelu.h"
#include "reference/conv3d_transpose_layer_norm_pool_gelu.h"
#include "reference/conv3d_transpose_leaky_relu_max_pool.h"
#include "reference/conv3d_transpose_logsumexp_clamp.h"
#include "reference/conv3d_transpose_max_pool_mean_clamp.h"
#include "reference/conv3d_transpose_max_pool_sum.h"
#include "reference/conv3d_transpose_mean_softmax_tanh.h"
#include "reference/conv3d_transpose_pool_softmax_swish_max.h"
#include "reference/conv3d_transpose_relu_group_norm.h"
#include "reference/conv3d_transpose_residual_hardswish.h"
#include "reference/conv3d_transpose_residual_multiply.h"
#include "reference/conv3d_transpose_scale_avg_pool_add.h"
#include "reference/conv3d_transpose_softmax_sigmoid.h"
#include "reference/conv3d_transpose_swish_group_norm.h"

namespace fusebench {

void register_volume_blocks(Registry& registry) {
  using namespace blocks;
  const auto add = [&](const Block& block) { add_builtin(registry, block_model(block)); };
  add({.name = "conv3d_transpose_layer_norm_pool_gelu",
       .reference = reference::conv3d_transpose_layer_norm_pool_gelu,
       .documented = {32, 32, 64, {16, 32, 32}},
       .upsampling = Upsampling{.padding = 1, .output_padding = 1},
       .parameters = {scalar("c", constant(1)), width_norm()}});
  add({.name = "conv3d_softmax_max_pool",
       .reference = reference::conv3d_softmax_max_pool,
       .documented = {128, 3, 16, {16, 32, 32}}});
  add({.name = "conv3d_relu_gelu_sigmoid_add",
       .reference = reference::conv3d_relu_gelu_sigmoid_add,
       .documented = {64, 8, 32, {32, 64, 64}},
       .parameters = {per_channel("p")}});
  add({.name = "conv3d_max_pool_mean_sum",
       .reference = reference::conv3d_max_pool_mean_sum,
       .documented = {128, 8, 16, {16, 64, 64}},
       .parameters = {per_channel("p")}});
  add({.name = "conv3d_transpose_mean_softmax_tanh",
       .reference = reference::conv3d_transpose_mean_softmax_tanh,
       .documented = {16, 16, 64, {32, 128, 128}},
       .upsampling = Upsampling{.stride = 1, .padding = 1},
       .parameters = {per_channel("p")}});
  add({.name = "conv3d_transpose_batch_norm_centre",
       .reference = reference::conv3d_transpose_batch_norm_centre,
       .documented = {16, 16, 32, {16, 32, 32}},
       .upsampling = Upsampling{.padding = 1},
       .parameters = {channel_norm(), running_statistics()}});
  add({.name = "conv3d_transpose_residual_multiply",
       .reference = reference::conv3d_transpose_residual_multiply,
       .documented = {16, 32, 64, {16, 32, 32}},
       .upsampling = Upsampling{.padding = 1, .output_padding = 1},
       .parameters = {per_channel("p")}});
  add({.name = "conv3d_group_norm_mean",
       .reference = reference::conv3d_group_norm_mean,
       .documented = {128, 3, 24, {24, 32, 32}},
       .groups = 8,
       .parameters = {channel_norm()}});
  add({.name = "conv3d_min_softmax",
       .reference = reference::conv3d_min_softmax,
       .documented = {128, 3, 24, {24, 32, 32}}});
  add({.name = "conv3d_transpose_residual_hardswish",
       .reference = reference::conv3d_transpose_residual_hardswish,
       .documented = {128, 32, 64, {16, 16, 16}},
       .upsampling = Upsampling{.padding = 1, .output_padding = 1},
       .parameters = {second_input("r")}});
  add({.name = "conv3d_hardswish_group_norm_mean",
       .reference = reference::conv3d_hardswish_group_norm_mean,
       .documented = {1024, 3, 16, {16, 32, 32}},
       .kernel = 4,
       .groups = 4,
       .parameters = {channel_norm()}});
  add({.name = "conv3d_transpose_layer_norm_gelu",
       .reference = reference::conv3d_transpose_layer_norm_gelu,
       .documented = {32, 32, 64, {16, 32, 32}},
       .kernel = 4,
       .upsampling = Upsampling{.padding = 1},
       .parameters = {width_norm()}});
  add({.name = "conv3d_transpose_clamp_softmax",
       .reference = reference::conv3d_transpose_clamp_softmax,
       .documented = {32, 32, 64, {32, 64, 64}},
       .upsampling = Upsampling{.padding = 1, .output_padding = 1},
       .parameters = {per_channel("p", constant(1))}});
  add({.name = "conv3d_max_pool_logsumexp_relu",
       .reference = reference::conv3d_max_pool_logsumexp_relu,
       .documented = {4, 32, 64, {32, 128, 128}}});
  add({.name = "conv3d_mish_tanh",
       .reference = reference::conv3d_mish_tanh,
       .documented = {16, 32, 64, {32, 64, 64}}});
  add({.name = "conv3d_multiply_tanh_sigmoid",
       .reference = reference::conv3d_multiply_tanh_sigmoid,
       .documented = {128, 3, 16, {16, 64, 64}},
       .parameters = {per_channel("p"), per_channel("q")}});
  add({.name = "conv3d_transpose_softmax_sigmoid",
       .reference = reference::conv3d_transpose_softmax_sigmoid,
       .documented = {16, 32, 64, {16, 32, 32}},
       .upsampling = Upsampling{.padding = 1, .output_padding = 1}});
  add({.name = "conv3d_transpose_scale_avg_pool_add",
       .reference = reference::conv3d_transpose_scale_avg_pool_add,
       .documented = {128, 3, 16, {16, 32, 32}},
       .upsampling = Upsampling{.padding = 1},
       .parameters = {scalar("c", constant(0.5)), per_channel("p"), scalar("d", constant(1))}});
  add({.name = "conv3d_transpose_logsumexp_clamp",
       .reference = reference::conv3d_transpose_logsumexp_clamp,
       .documented = {128, 3, 16, {16, 32, 32}},
       .upsampling = Upsampling{.padding = 1},
       .parameters = {scalar("c", standard_normal())}});
  add({.name = "conv3d_transpose_swish_group_norm",
       .reference = reference::conv3d_transpose_swish_group_norm,
       .documented = {128, 3, 16, {16, 32, 32}},
       .upsampling = Upsampling{.padding = 1},
       .groups = 4,
       .parameters = {channel_norm()}});
  add({.name = "conv3d_transpose_relu_group_norm",
       .reference = reference::conv3d_transpose_relu_group_norm,
       .documented = {16, 64, 128, {32, 32, 32}},
       .upsampling = Upsampling{.stride = 1},
       .groups = 8,
       .bias = false,
       .parameters = {channel_norm()}});
  add({.name = "conv3d_transpose_batch_norm_avg_pool",
       .reference = reference::conv3d_transpose_batch_norm_avg_pool,
       .documented = {64, 3, 16, {32, 32, 32}},
       .upsampling = Upsampling{.padding = 1},
       .parameters = {channel_norm(), running_statistics()}});
  add({.name = "conv3d_transpose_leaky_relu_max_pool",
       .reference = reference::conv3d_transpose_leaky_relu_max_pool,
       .documented = {16, 16, 32, {16, 32, 32}},
       .upsampling = Upsampling{.padding = 1, .output_padding = 1},
       .parameters = {per_channel("p")}});
  add({.name = "conv3d_transpose_batch_norm_mean",
       .reference = reference::conv3d_transpose_batch_norm_mean,
       .documented = {16, 64, 128, {16, 32, 32}},
       .kernel = 5,
       .upsampling = Upsampling{.stride = 1},
       .parameters = {channel_norm(), running_statistics()}});
  add({.name = "conv3d_transpose_max_pool_sum",
       .reference = reference::conv3d_transpose_max_pool_sum,
       .documented = {16, 32, 64, {32, 32, 32}},
       .kernel = 5,
       .upsampling = Upsampling{.padding = 2}});
  add({.name = "conv3d_instance_norm_clamp_max",
       .reference = reference::conv3d_instance_norm_clamp_max,
       .documented = {128, 3, 16, {16, 32, 32}},
       .parameters = {per_channel("p")}});
  add({.name = "conv3d_group_norm_min_clamp",
       .reference = reference::conv3d_group_norm_min_clamp,
       .documented = {128, 3, 16, {16, 64, 64}},
       .groups = 8,
       .parameters = {channel_norm()}});
  add({.name = "conv3d_transpose_pool_softmax_swish_max",
       .reference = reference::conv3d_transpose_pool_softmax_swish_max,
       .documented = {128, 3, 16, {16, 32, 32}},
       .upsampling = Upsampling{.padding = 1, .output_padding = 1},
       .parameters = {per_channel("p")}});
  add({.name = "conv3d_leaky_relu_clamp_gelu",
       .reference = reference::conv3d_leaky_relu_clamp_gelu,
       .documented = {128, 8, 64, {16, 64, 64}},
       .parameters = {per_channel("p")}});
  add({.name = "conv3d_transpose_max_pool_mean_clamp",
       .reference = reference::conv3d_transpose_max_pool_mean_clamp,
       .documented = {128, 3, 16, {16, 32, 32}},
       .upsampling = Upsampling{.padding = 1}});
  add({.name = "conv3d_transpose_clamp_divide",
       .reference = reference::conv3d_transpose_clamp_divide,
       .documented = {16, 64, 128, {24, 48, 48}},
       .upsampling = Upsampling{.padding = 1}});
}

}  // namespace fusebench
