// The host's side of the direct engine. No CUDA here, so it is tested without a GPU.
#pragma once

#include <algorithm>
#include <optional>

#include "kernels/cuda/direct_arguments.h"
#include "kernels/cuda/kernel_names.h"

namespace fusebench::cuda::direct {

inline int64_t offset_of_term(const sm90::ProductShape& shape, int term) {
  int64_t offset = 0;
  for (int i = 2; i >= 0; --i) {
    const sm90::Axis& axis = shape.axes[i];
    offset += term % axis.kernel * axis.x_stride * axis.dilation;
    term /= axis.kernel;
  }
  return offset + term * shape.x_channel_stride;
}

// Empty unless the sum is short, the result planar, and every count and offset within 31 bits.
inline std::optional<Plan> plan_convolution(const sm90::ProductShape& shape) {
  constexpr int64_t kMostCount = int64_t{1} << 30;
  const int64_t terms = int64_t{shape.in_channels} * shape.taps();
  const int64_t pixels = int64_t{shape.batch} * shape.out_pixels();
  const bool spreads = std::ranges::any_of(shape.axes, [](const sm90::Axis& it) { return it.spread > 1; });
  if (!shape.planar_output || spreads || terms > kMostTerms || pixels > kMostCount) return {};
  const int64_t channel_blocks = epilogue::ceil_div(shape.out_channels, kBlockChannels);
  const int64_t blocks =
      channel_blocks * epilogue::ceil_div(pixels, int64_t{kThreads} * thread_pixels(static_cast<int>(terms)));
  if (blocks > kMostCount || int64_t{shape.out_pixels()} * kRoundChannels > kMostCount) return {};
  Plan plan{.shape = shape,
            .pixels = static_cast<int>(pixels),
            .blocks = static_cast<int>(blocks),
            .channel_blocks = Divisor(static_cast<int>(channel_blocks)),
            .out_pixels = Divisor(shape.out_pixels()),
            .out_width = Divisor(shape.axes[2].out),
            .out_height = Divisor(shape.axes[1].out)};
  for (int term = 0; term < terms; ++term) {
    const int64_t offset = offset_of_term(shape, term);
    if (offset > kMostCount) return {};
    plan.term_offsets[term] = static_cast<int>(offset);
  }
  return plan;
}

inline Arguments arguments_of(const Plan& plan, const void* x, const void* weight, void* output,
                              const Finish& finish) {
  Arguments args{.plan = plan,
                 .x = static_cast<const float*>(x),
                 .weight = static_cast<const float*>(weight),
                 .output = static_cast<float*>(output),
                 .channel = finish.epilogue.channel,
                 .chain = finish.epilogue.chain.to<float>()};
  if (finish.tail != nullptr) args.tail.fill(*finish.tail);
  return args;
}

}  // namespace fusebench::cuda::direct
