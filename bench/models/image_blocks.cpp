// The built-in 2-D convolutions that are pooled, reduced or normalised.
#include "bench/models/blocks.h"
#include "bench/models/builtins.h"
#include "reference/conv_avg_pool_sigmoid_sum.h"
#include "reference/conv_batch_norm_scale.h"
#include "reference/conv_gelu_mean.h"
#include "reference/conv_group_norm_max_pool_clamp.h"
#include "reference/conv_group_norm_residual_logsumexp.h"
#include "reference/conv_hardswish_max_pool_mish.h"
#include "reference/conv_instance_norm_divide.h"
#include "reference/conv_min_tanh_tanh.h"
#include "reference/conv_mish_batch_norm.h"
#include "reference/conv_scale_min.h"
#include "reference/conv_sigmoid_group_norm.h"
#include "reference/conv_tanh_add_max_pool.h"
#include "reference/conv_tanh_avg_pool.h"
#include "reference/conv_transpose_batch_norm_pool_group_norm.h"
#include "reference/conv_transpose_gelu_group_norm.h"
#include "reference/conv_transpose_max_pool_mean_tanh.h"
#include "reference/conv_transpose_mean_logsumexp.h"
#include "reference/conv_transpose_min_sum_gelu.h"
#include "reference/conv_transpose_scale_mean.h"
#include "reference/conv_transpose_softmax_sigmoid.h"

namespace fusebench {

void register_image_blocks(Registry& registry) {
  using namespace blocks;
  const auto add = [&](const Block& block) { add_builtin(registry, block_model(block)); };
  add({.name = "conv_transpose_max_pool_mean_tanh",
       .reference = reference::conv_transpose_max_pool_mean_tanh,
       .documented = {128, 64, 64, {256, 256}},
       .upsampling = Upsampling{.stride = 1, .padding = 1}});
  add({.name = "conv_transpose_batch_norm_pool_group_norm",
       .reference = reference::conv_transpose_batch_norm_pool_group_norm,
       .documented = {512, 64, 128, {32, 32}},
       .kernel = 5,
       .upsampling = Upsampling{.stride = 1, .padding = 1},
       .groups = 8,
       .parameters = {channel_norm(), running_statistics(), channel_norm("last_")}});
  add({.name = "conv_instance_norm_divide",
       .reference = reference::conv_instance_norm_divide,
       .documented = {128, 64, 128, {128, 128}}});
  add({.name = "conv_transpose_gelu_group_norm",
       .reference = reference::conv_transpose_gelu_group_norm,
       .documented = {128, 64, 64, {256, 256}},
       .upsampling = Upsampling{.stride = 1},
       .groups = 8,
       .parameters = {channel_norm()}});
  add({.name = "conv_sigmoid_group_norm",
       .reference = reference::conv_sigmoid_group_norm,
       .documented = {128, 8, 32, {256, 256}},
       .groups = 8,
       .parameters = {per_channel("p"), per_channel("q"), channel_norm()}});
  add({.name = "conv_min_tanh_tanh",
       .reference = reference::conv_min_tanh_tanh,
       .documented = {128, 16, 64, {256, 256}}});
  add({.name = "conv_scale_min",
       .reference = reference::conv_scale_min,
       .documented = {64, 64, 128, {256, 256}}});
  add({.name = "conv_hardswish_max_pool_mish",
       .reference = reference::conv_hardswish_max_pool_mish,
       .documented = {128, 64, 128, {128, 128}}});
  add({.name = "conv_transpose_min_sum_gelu",
       .reference = reference::conv_transpose_min_sum_gelu,
       .documented = {16, 64, 128, {128, 128}},
       .upsampling = Upsampling{.padding = 1, .output_padding = 1},
       .parameters = {scalar("c", standard_normal())}});
  add({.name = "conv_transpose_mean_logsumexp",
       .reference = reference::conv_transpose_mean_logsumexp,
       .documented = {16, 64, 128, {512, 512}},
       .upsampling = Upsampling{.stride = 1},
       .parameters = {per_channel("p")}});
  add({.name = "conv_transpose_scale_mean",
       .reference = reference::conv_transpose_scale_mean,
       .documented = {16, 64, 128, {128, 128}},
       .upsampling = Upsampling{.padding = 1, .output_padding = 1}});
  add({.name = "conv_tanh_avg_pool",
       .reference = reference::conv_tanh_avg_pool,
       .documented = {128, 64, 128, {128, 128}}});
  add({.name = "conv_mish_batch_norm",
       .reference = reference::conv_mish_batch_norm,
       .documented = {64, 64, 128, {128, 128}},
       .parameters = {channel_norm(), running_statistics()}});
  add({.name = "conv_avg_pool_sigmoid_sum",
       .reference = reference::conv_avg_pool_sigmoid_sum,
       .documented = {128, 8, 64, {384, 384}}});
  add({.name = "conv_gelu_mean",
       .reference = reference::conv_gelu_mean,
       .documented = {128, 8, 64, {256, 256}}});
  add({.name = "conv_batch_norm_scale",
       .reference = reference::conv_batch_norm_scale,
       .documented = {128, 8, 64, {128, 128}},
       .parameters = {channel_norm(), running_statistics()}});
  add({.name = "conv_tanh_add_max_pool",
       .reference = reference::conv_tanh_add_max_pool,
       .documented = {128, 8, 64, {256, 256}},
       .parameters = {per_channel("p")}});
  add({.name = "conv_group_norm_max_pool_clamp",
       .reference = reference::conv_group_norm_max_pool_clamp,
       .documented = {128, 8, 64, {128, 128}},
       .groups = 16,
       .parameters = {channel_norm(), per_channel("p", constant(1))}});
  add({.name = "conv_transpose_softmax_sigmoid",
       .reference = reference::conv_transpose_softmax_sigmoid,
       .documented = {128, 64, 128, {64, 64}},
       .kernel = 4,
       .upsampling = Upsampling{.padding = 1, .output_padding = 1},
       .parameters = {per_channel("p")}});
  add({.name = "conv_group_norm_residual_logsumexp",
       .reference = reference::conv_group_norm_residual_logsumexp,
       .documented = {128, 8, 64, {128, 128}},
       .groups = 16,
       .parameters = {channel_norm()}});
}

}  // namespace fusebench
