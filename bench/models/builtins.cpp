#include "bench/models/builtins.h"

#include <algorithm>

#include "bench/models/composed.h"

namespace fusebench {

void add_builtin(Registry& registry, const Model& model) {
  registry.add(model);
  registry.add(fused_candidate(model));

  const bool is_layer =
      std::ranges::count(make_problem(model, "ragged").arguments, "weight", &TensorSpec::name) > 0;
  if (!is_layer) return;
  Candidate epilogue = fused_candidate(model, "epilogue", {.engine = "library"});
  // On a CPU, `fused` is that very computation.
  epilogue.supports = [](c10::DeviceType device, Precision) { return device == c10::kCUDA; };
  registry.add(std::move(epilogue));
}

void register_builtins(Registry& registry) {
  register_pointwise_models(registry);
  register_linear_models(registry);
  register_convolution_models(registry);
  register_network_layers(registry);
  register_linear_blocks(registry);
  register_image_blocks(registry);
  register_volume_blocks(registry);
}

}  // namespace fusebench
