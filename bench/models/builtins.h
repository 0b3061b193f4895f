#pragma once

#include "bench/models/registry.h"

namespace fusebench {

// Adds the model with its fused reference as the candidate `fused`, and for a layer `epilogue`.
void add_builtin(Registry& registry, const Model& model);

void register_pointwise_models(Registry& registry);
void register_linear_models(Registry& registry);
void register_convolution_models(Registry& registry);
void register_linear_blocks(Registry& registry);
void register_image_blocks(Registry& registry);
void register_volume_blocks(Registry& registry);
void register_network_layers(Registry& registry);

}  // namespace fusebench
