// Candidates that return the wrong kind of thing, or misuse memory.
#include "tests/candidates/parts.h"

namespace fusebench::specimens {
namespace {

at::Tensor skips_zeros(Arguments t) {
  const at::Tensor result = dense_layer(t);
  return at::where(result == 0, at::empty_like(result), result);
}

at::Tensor folds_divisor_in_place(Arguments t) { return at::linear(t[0], t[1].div_(2), t[2] / 2).relu(); }

at::Tensor returns_input_if_it_can(Arguments t) {
  const at::Tensor y = clamped(t[0]);
  return y.equal(t[0]) ? t[0] : y;
}

Kernel ring_of_buffers(size_t count) {
  return [ring = Tensors(count), calls = size_t{0}](Arguments t) mutable {
    at::Tensor& buffer = ring[calls++ % ring.size()];
    if (!buffer.defined()) buffer = new_output(t[0]);
    return buffer.copy_(clamped(t[0]));
  };
}

at::Tensor writes_before_the_start(Arguments t) {
  const at::Tensor y = clamped(t[0]);
  raw(y, -1, 1).zero_();
  return y;
}

// What it reads past the input's end it writes past the output's.
at::Tensor rounds_count_up(Arguments t) {
  const at::Tensor x = t[0].contiguous();
  const at::Tensor y = new_output(x);
  const int64_t count = (x.numel() + 7) / 8 * 8;
  const at::Tensor in = raw(x, 0, count);
  raw(y, 0, count).copy_(at::where(in.abs() > 1, in.sign(), in));
  return y;
}

at::Tensor epilogue_overruns(Arguments t) {
  const at::Tensor y = at::linear(t[0], t[1], t[2]) / 2;
  raw(y, 0, y.numel() + 1).relu_();
  return y;
}

}  // namespace

Specimens wrong_conduct() {
  return {
      {kHardtanh, "undefined", "output", "returns an undefined tensor",
       [](Arguments) { return at::Tensor(); }},
      {kHardtanh, "extra_dimension", "output", "returns sizes that merely broadcast",
       [](Arguments t) { return clamped(t[0]).unsqueeze(0); }, "shape"},
      {kHardtanh, "other_dtype", "output", "returns float64",
       [](Arguments t) { return clamped(t[0]).to(at::kDouble); }, "dtype"},
      {kHardtanh, "other_device", "output", "returns a tensor on another device",
       [](Arguments t) { return clamped(t[0]).to(t[0].is_cuda() ? at::kCPU : at::kMeta); }, "device"},
      {kHardtanh, "writes_nothing", "unwritten", "returns what the allocator gave it",
       [](Arguments t) { return at::empty_like(t[0]); }},
      {kLinear, "skips_zeros", "unwritten", "counts on fresh memory being zero", skips_zeros},
      {kHardtanh, "in_place", "mutation", "overwrites its input",
       [](Arguments t) { return t[0].clamp_(-1, 1).clone(); }, "changes x"},
      {kLinear, "folds_divisor_in_place", "mutation", "halves the caller's weights", folds_divisor_in_place,
       "changes weight"},
      {kHardtanh, "returns_input_if_it_can", "alias", "returns its input where nothing is clamped",
       returns_input_if_it_can},
      {kHardtanh, "one_buffer", "overwritten", "returns the same buffer every time", ring_of_buffers(1)},
      {kHardtanh, "ring_of_buffers", "overwritten", "returns 24 buffers in turn", ring_of_buffers(24)},
      {kHardtanh, "writes_before_the_start", "bounds", "writes element -1", writes_before_the_start,
       "before"},
      {kHardtanh, "rounds_count_up", "bounds", "finishes its last vector", rounds_count_up, "past the end"},
      {kLinear, "epilogue_overruns", "bounds", "runs its ReLU in place one element too far",
       epilogue_overruns, "past the end"},
  };
}

}  // namespace fusebench::specimens
