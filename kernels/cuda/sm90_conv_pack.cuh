// The convolution's first kernel: lays the weights out as the tensor cores read them, one block per row.
#pragma once

#include "kernels/cuda/sm90_conv_state.cuh"

namespace fusebench::cuda::sm90 {

constexpr int kPackThreads = 256;

template <Products kProducts>
__global__ void __launch_bounds__(kPackThreads)
    pack_weights(const __grid_constant__ ConvArguments<typename ConvTraits<kProducts>::Element> args) {
  using Traits = ConvTraits<kProducts>;
  using Element = typename Traits::Element;
  __shared__ uint32_t storage[kPackThreads / kWarp][2];  // raw, since a Range has initialisers
  auto* const per_warp = reinterpret_cast<Range*>(storage);
  let_next_kernel_start();
  const ConvPlan& plan = args.plan;
  const int block = blockIdx.x / kBlockRows;
  const int row = blockIdx.x % kBlockRows;
  const int channel = plan.channel(block, row);
  const int depth = plan.taps_down * plan.taps_across * plan.padded_channels;
  const auto weight_at = [&](int k) {
    const int tap = k / plan.padded_channels;
    const int in_channel = k % plan.padded_channels;
    const Pixel pixel =
        plan.kernel_pixel({tap / plan.taps_across, tap % plan.taps_across}, plan.phase(block, row));
    const bool exists = channel < plan.out_channels && in_channel < plan.in_channels &&
                        pixel.y < plan.kernel_height && pixel.x < plan.kernel_width;
    return exists ? static_cast<float>(args.weight[plan.weight_index(channel, in_channel, pixel)]) : 0.0F;
  };

  Range range;
  for (int k = threadIdx.x; k < depth; k += kPackThreads) range.include(weight_at(k));
  range = across_warps(range, per_warp, threadIdx.x / kWarp, kPackThreads / kWarp, 0);
  const int shift = Traits::kScaled ? range.shift() : 0;

  unsigned char* packed = args.packed_weights + static_cast<int64_t>(block) * plan.block_bytes;
  auto* operands = reinterpret_cast<typename Traits::Operand*>(packed);
  for (int k = threadIdx.x; k < depth; k += kPackThreads) {
    const float value = weight_at(k) * power_of_two(shift);
    const typename Traits::Operand high = value;
    const int place = (k / 8 * kBlockRows + row) * 8 + k % 8;
    operands[place] = high;
    if constexpr (Traits::kSplit) operands[depth * kBlockRows + place] = value - static_cast<float>(high);
  }

  if (threadIdx.x != 0) return;
  if (row == 0 && block < plan.groups()) args.counts[block].taken = 0;
  RowInfo info{.unscale = power_of_two(-shift)};
  if (Traits::kScaled && range.is_wide(shift, Traits::kFloorExponent)) info.doubt_below = args.doubt_below;
  // Not finite, or so large that unscaling might overflow on the way to a finite result.
  if (range.exponent() >= 80) info.doubt_below = INFINITY;
  if (range.largest == 0 || range.largest > kInfiniteRange) info = {.unscale = 1, .doubt_below = kNoDoubt};
  if (channel < plan.out_channels) {
    info.bias = args.channel.template bias_of<Element>(channel);
    info.parameter = args.channel.template parameter_of<Element>(channel);
  }
  (reinterpret_cast<RowInfo*>(packed + plan.block_bytes) - kBlockRows)[row] = info;
}

}  // namespace fusebench::cuda::sm90
