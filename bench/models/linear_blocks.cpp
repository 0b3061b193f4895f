// The built-in linear layers that are pooled, reduced or normalised.
#include "bench/models/blocks.h"
#include "bench/models/builtins.h"
#include "reference/linear_avg_pool_gelu_max.h"
#include "reference/linear_batch_norm_add_swish.h"
#include "reference/linear_batch_norm_gelu_relu.h"
#include "reference/linear_batch_norm_scale_softmax.h"
#include "reference/linear_clamp_logsumexp_mish.h"
#include "reference/linear_divide_sum_scale.h"
#include "reference/linear_dropout_softmax.h"
#include "reference/linear_gelu_softmax.h"
#include "reference/linear_group_norm_hardtanh.h"
#include "reference/linear_group_norm_leaky_relu.h"
#include "reference/linear_group_norm_min_add.h"
#include "reference/linear_group_norm_swish_multiply.h"
#include "reference/linear_hardtanh_mish_group_norm.h"
#include "reference/linear_instance_norm_residual.h"
#include "reference/linear_logsumexp_leaky_relu_gelu.h"
#include "reference/linear_max_centre_gelu.h"
#include "reference/linear_max_pool_sum_scale.h"
#include "reference/linear_mean_gelu_residual.h"
#include "reference/linear_multiply_batch_norm.h"
#include "reference/linear_sigmoid_linear_logsumexp.h"
#include "reference/linear_sigmoid_sum.h"
#include "reference/linear_sum_max_mean_logsumexp.h"
#include "reference/linear_swish_add_group_norm.h"

namespace fusebench {

void register_linear_blocks(Registry& registry) {
  using namespace blocks;
  const auto add = [&](const Block& block) { add_builtin(registry, block_model(block)); };
  add({.name = "linear_divide_sum_scale",
       .reference = reference::linear_divide_sum_scale,
       .bias = false,
       .weight = standard_normal()});
  add({.name = "linear_sum_max_mean_logsumexp", .reference = reference::linear_sum_max_mean_logsumexp});
  add({.name = "linear_clamp_logsumexp_mish", .reference = reference::linear_clamp_logsumexp_mish});
  add({.name = "linear_instance_norm_residual",
       .reference = reference::linear_instance_norm_residual,
       .parameters = {second_input("r")}});
  add({.name = "linear_group_norm_hardtanh",
       .reference = reference::linear_group_norm_hardtanh,
       .groups = 16,
       .parameters = {channel_norm()}});
  add({.name = "linear_multiply_batch_norm",
       .reference = reference::linear_multiply_batch_norm,
       .parameters = {per_channel("p"), channel_norm(), running_statistics()}});
  add({.name = "linear_swish_add_group_norm",
       .reference = reference::linear_swish_add_group_norm,
       .documented = {32768, 1024, 4096},
       .groups = 64,
       .parameters = {per_channel("p"), channel_norm()}});
  add({.name = "linear_tall_multiply_batch_norm",
       .reference = reference::linear_multiply_batch_norm,
       .documented = {16384, 4096, 4096},
       .parameters = {per_channel("p"), channel_norm(), running_statistics()}});
  add({.name = "linear_batch_norm_gelu_relu",
       .reference = reference::linear_batch_norm_gelu_relu,
       .documented = {16384, 4096, 4096},
       .parameters = {channel_norm(), running_statistics()}});
  add({.name = "linear_sigmoid_linear_logsumexp",
       .reference = reference::linear_sigmoid_linear_logsumexp,
       .documented = {16384, 2048, 4096},
       .parameters = {next_layer()}});
  add({.name = "linear_mean_gelu_residual",
       .reference = reference::linear_mean_gelu_residual,
       .documented = {2048, 8192, 8192},
       .parameters = {per_channel("p")}});
  add({.name = "linear_max_pool_sum_scale",
       .reference = reference::linear_max_pool_sum_scale,
       .documented = {128, 32768, 32768}});
  add({.name = "linear_sigmoid_sum",
       .reference = reference::linear_sigmoid_sum,
       .documented = {128, 32768, 32768}});
  add({.name = "linear_group_norm_leaky_relu",
       .reference = reference::linear_group_norm_leaky_relu,
       .groups = 512,
       .parameters = {channel_norm()}});
  add({.name = "linear_logsumexp_leaky_relu_gelu", .reference = reference::linear_logsumexp_leaky_relu_gelu});
  add({.name = "linear_dropout_softmax",
       .reference = reference::linear_dropout_softmax,
       .documented = {128, 16384, 16384}});
  add({.name = "linear_group_norm_min_add",
       .reference = reference::linear_group_norm_min_add,
       .groups = 512,
       .parameters = {channel_norm(), per_channel("p")}});
  add({.name = "linear_max_centre_gelu", .reference = reference::linear_max_centre_gelu});
  add({.name = "linear_batch_norm_scale_softmax",
       .reference = reference::linear_batch_norm_scale_softmax,
       .parameters = {channel_norm(), running_statistics(), scalar("c", constant(1))}});
  add({.name = "linear_group_norm_swish_multiply",
       .reference = reference::linear_group_norm_swish_multiply,
       .groups = 256,
       .parameters = {channel_norm(), per_channel("p")}});
  add({.name = "linear_hardtanh_mish_group_norm",
       .reference = reference::linear_hardtanh_mish_group_norm,
       .groups = 256,
       .parameters = {per_channel("p"), channel_norm()}});
  add({.name = "linear_batch_norm_add_swish",
       .reference = reference::linear_batch_norm_add_swish,
       .parameters = {channel_norm(), running_statistics(), scalar("c", standard_normal())}});
  add({.name = "linear_avg_pool_gelu_max", .reference = reference::linear_avg_pool_gelu_max});
  add({.name = "linear_gelu_softmax", .reference = reference::linear_gelu_softmax});
}

}  // namespace fusebench
