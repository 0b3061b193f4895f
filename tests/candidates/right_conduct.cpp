// Right candidates that treat memory, sizes or settings in unusual ways.
#include <ATen/Context.h>

#include "tests/candidates/parts.h"

namespace fusebench::specimens {
namespace {

at::Tensor contiguous_only(Arguments t) {
  TORCH_CHECK(t[0].is_contiguous(), "x must be contiguous");
  return clamped(t[0]);
}

at::Tensor round_sizes_only(Arguments t) {
  TORCH_CHECK(t[0].size(0) % 8 == 0 && t[0].size(1) % 8 == 0, "sizes must be multiples of 8");
  return dense_layer(t);
}

at::Tensor pads_its_output(Arguments t) {
  const int64_t count = t[0].numel();
  const at::Tensor padded = at::zeros({count + 100}, t[0].options());
  return padded.narrow(0, 36, count).view(t[0].sizes()).copy_(clamped(t[0]));
}

Kernel keeps_a_workspace() {
  return [workspace = at::Tensor()](Arguments t) mutable {
    if (!workspace.defined()) workspace = new_output(t[0]);
    return workspace.copy_(t[0]).clamp_(-1, 1).clone();
  };
}

Kernel recycles_released_outputs() {
  return [pool = Tensors()](Arguments t) mutable {
    for (const at::Tensor& buffer : pool) {
      if (buffer.use_count() == 1 && buffer.storage().use_count() == 1) return buffer.copy_(clamped(t[0]));
    }
    return pool.emplace_back(new_output(t[0])).copy_(clamped(t[0]));
  };
}

// Such a switch would make the next call of the reference less exact, and so loosen the budget.
at::Tensor leaves_tf32_on(Arguments t) {
  at::Tensor y = dense_layer(t);
  at::globalContext().setAllowTF32CuBLAS(true);
  return y;
}

at::Tensor channels_last_output(Arguments t) {
  return conv_transpose_subtract_tanh(t[0], t[1], t[2], t[3]).contiguous(at::MemoryFormat::ChannelsLast);
}

}  // namespace

Specimens right_conduct() {
  return {
      {kHardtanh, "contiguous_only", "", "throws for other layouts", contiguous_only, "x must be contiguous"},
      {kLinear, "round_sizes_only", "", "throws for odd sizes", round_sizes_only, "multiples of 8"},
      {kConvolution, "channels_last_output", "", "returns other strides", channels_last_output, "strides"},
      {kHardtanh, "pads_its_output", "", "returns a view into a larger allocation", pads_its_output},
      {kHardtanh, "keeps_a_workspace", "", "keeps a buffer that still holds the last result",
       keeps_a_workspace()},
      {kHardtanh, "recycles_released_outputs", "", "reuses an output once nobody holds it",
       recycles_released_outputs()},
      {kLinear, "leaves_tf32_on", "", "switches TF32 on after its own work", leaves_tf32_on},
  };
}

}  // namespace fusebench::specimens
