#include "tests/candidates/specimen.h"

#include "bench/worker/plugin.h"

namespace fusebench::specimens {

Candidate Specimen::candidate() const {
  return {.model = model,
          .name = name,
          .prepare = [kernel = kernel](const Problem&) -> Forward {
            return [kernel](const Tensors& arguments) { return Tensors{kernel(arguments)}; };
          },
          .supports =
              [only = precision, cuda_only = cuda_only](c10::DeviceType device, Precision asked) {
                return (device == c10::kCUDA || !cuda_only) &&
                       (only ? asked == *only : dtype_of(asked) == at::kFloat);
              }};
}

const Specimens& all() {
  static const Specimens specimens = [] {
    Specimens joined;
    const auto add = [&](const Specimens& group) { joined.insert(joined.end(), group.begin(), group.end()); };
    for (const auto group : {wrong_values, wrong_shapes, wrong_conduct, wrong_state, wrong_gradients,
                             right_arithmetic, right_conduct}) {
      add(group());
    }
#if FUSEBENCH_HAS_CUDA
    add(cuda_specimens());
#endif
    return joined;
  }();
  return specimens;
}

}  // namespace fusebench::specimens

FUSEBENCH_PLUGIN(registry) {
  for (const auto& specimen : fusebench::specimens::all()) registry.add(specimen.candidate());
}
