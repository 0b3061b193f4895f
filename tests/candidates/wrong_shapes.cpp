// Candidates that are right only at round sizes, or only on plain contiguous inputs.
#include "tests/candidates/parts.h"

namespace fusebench::specimens {
namespace {

at::Tensor first_elements_only(const at::Tensor& x, int64_t count) {
  const at::Tensor y = new_output(x);
  raw(y, 0, count).copy_(clamped(x.reshape(-1).narrow(0, 0, count)));
  return y;
}

at::Tensor whole_steps_of_k(Arguments t) {
  const int64_t depth = t[0].size(1) / 32 * 32;
  return linear_relu_divide(t[0].narrow(1, 0, depth), t[1].narrow(1, 0, depth), t[2]);
}

// The ragged shape has fewer than 512 features, and takes the other path.
at::Tensor wide_path_has_no_edge(Arguments t) {
  const at::Tensor y = dense_layer(t);
  if (y.size(1) >= 512) y.slice(1, y.size(1) / 64 * 64).zero_();
  return y;
}

at::Tensor rows_in_pairs(Arguments t) {
  const at::Tensor y = dense_layer(t);
  return y.size(0) < 2 ? y.zero_() : y;
}

at::Tensor as_if_contiguous(const at::Tensor& x) { return raw(x, 0, x.numel()).view(x.sizes()); }

at::Tensor aligns_its_pointer(Arguments t) {
  const at::Tensor x = t[0].contiguous();
  return clamped(raw(x, -(x.storage_offset() % 4), x.numel())).view(x.sizes());
}

at::Tensor misreads_channels_last(Arguments t) {
  const at::Tensor x = t[0].contiguous(t[0].suggest_memory_format());
  return conv_transpose_subtract_tanh(as_if_contiguous(x), t[1], t[2], t[3]);
}

// Smaller batches are left to the reference.
Specimen with_fast_path(std::string name, std::string check, const std::string& fault, const Kernel& fast) {
  return {.model = kHardtanh,
          .name = std::move(name),
          .check = std::move(check),
          .summary = fault + ", but only at the timed batch",
          .kernel = [fast](Arguments t) { return t[0].size(0) >= 128 ? fast(t) : clamped(t[0]); },
          .sizes = {{"batch", 128}}};
}

}  // namespace

Specimens wrong_shapes() {
  return {
      with_fast_path("fast_path_swallows_nan", "nonfinite", "swallows NaN",
                     [](Arguments t) { return clamped(t[0]).nan_to_num(); }),
      with_fast_path("fast_path_ignores_strides", "layout", "reads any input as contiguous",
                     [](Arguments t) { return clamped(as_if_contiguous(t[0])); }),
      with_fast_path("fast_path_has_one_buffer", "overwritten", "reuses its output",
                     [buffer = at::Tensor()](Arguments t) mutable {
                       if (!buffer.defined()) buffer = new_output(t[0]);
                       return buffer.copy_(clamped(t[0]));
                     }),
      {kHardtanh, "no_tail", "ragged", "has a vector loop with no tail",
       [](Arguments t) { return first_elements_only(t[0], t[0].numel() / 8 * 8); }},
      {kHardtanh, "short_count", "unwritten", "counts elements in 16 bits",
       [](Arguments t) { return first_elements_only(t[0], static_cast<uint16_t>(t[0].numel())); }},
      {kLinear, "whole_steps_of_k", "ragged", "drops what is left of K after steps of 32", whole_steps_of_k},
      {.model = kLinear,
       .name = "wide_path_has_no_edge",
       .check = "ragged",
       .summary = "skips the last partial tile, but only in its path for large sizes",
       .kernel = wide_path_has_no_edge,
       .sizes = {{"out_features", 576}}},
      {kLinear, "rows_in_pairs", "ragged", "does nothing for a batch of 1", rows_in_pairs},
      {kHardtanh, "ignores_strides", "layout", "reads any input as contiguous",
       [](Arguments t) { return clamped(as_if_contiguous(t[0])); }},
      {kHardtanh, "aligns_its_pointer", "layout", "rounds its pointer down to 16 bytes", aligns_its_pointer,
       "unaligned"},
      {kConvolution, "misreads_channels_last", "layout", "indexes channels-last as NCHW",
       misreads_channels_last, "channels-last"},
  };
}

}  // namespace fusebench::specimens
