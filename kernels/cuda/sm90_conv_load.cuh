// The convolution's producers: they turn NCHW input into 16-bit tiles with the channels innermost.
#pragma once

#include "kernels/cuda/sm90_conv_state.cuh"

namespace fusebench::cuda::sm90 {

// A tile is converted with the last tile's scale, and again if that puts its largest value outside
// [2^kLeastTileExponent, 2^(kTopExponent + 1)).
constexpr int kLeastTileExponent = 9;

// Offsets for Range::include_bits().
constexpr uint32_t kIgnoreNonFinite = 0U - kInfiniteRange;
constexpr uint32_t kIgnoreNan = kIgnoreNonFinite - 1;

// Converts eight channels of one position and stores them.
template <class Traits>
__device__ __forceinline__ void store_octet(const typename Traits::Bits* bits, float scale, uint4* place,
                                            int part_stride, uint32_t ignored, Range& range) {
  SplitPair pairs[4];
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    if constexpr (Traits::kScaled) {
      range.include_bits(bits[2 * i], ignored);
      range.include_bits(bits[2 * i + 1], ignored);
      pairs[i] = split(__uint_as_float(bits[2 * i]), __uint_as_float(bits[2 * i + 1]), scale);
    } else {
      pairs[i].high = bits[2 * i] | static_cast<uint32_t>(bits[2 * i + 1]) << 16U;
      // All that matters here is whether they are finite, so keep one maximum in each half.
      range.largest = __vmaxu2(range.largest, pairs[i].high & 0x7FFF7FFFU);
    }
  }
  place[0] = {pairs[0].high, pairs[1].high, pairs[2].high, pairs[3].high};
  if constexpr (Traits::kSplit) place[part_stride] = {pairs[0].low, pairs[1].low, pairs[2].low, pairs[3].low};
}

// Fills this warp's share of a tile and returns the range of what it read.
template <class Traits>
__device__ __forceinline__ Range load_tile(const ConvArguments<typename Traits::Element>& args,
                                           TileOrigin origin, float scale, uint32_t ignored, uint4* tile,
                                           int warp) {
  using Bits = typename Traits::Bits;
  const ConvPlan& plan = args.plan;
  const int plane = plan.height * plan.width;
  const uint32_t plane_bytes = plane * sizeof(Bits);
  const int slices = plan.slices;
  const Bits* image =
      reinterpret_cast<const Bits*>(args.x) + static_cast<int64_t>(origin.image) * plan.in_channels * plane;
  Range range;
  for (int item = warp;; item += Traits::kProducers * 4) {
    const int first = item * plan.slices_reciprocal >> 16;
    const int slice = item - first * slices;
    const int position = first * kWarp + threadIdx.x % kWarp;
    if (position >= plan.tile_positions) break;
    const int first_channel = slice * kLoadChannels;
    const Pixel pixel = plan.input_pixel(origin.first_column, origin.first_position + position);
    const int channels = plan.in_channels - first_channel;
    const Bits* source =
        image + static_cast<int64_t>(first_channel) * plane + (pixel.y * plan.width + pixel.x);

    Bits bits[kLoadChannels] = {};
    if (plan.in_input(pixel)) {
      if (channels >= kLoadChannels) {
#pragma unroll
        for (int c = 0; c < kLoadChannels; ++c)
          bits[c] = load_with_neighbours(offset_by(source, c, plane_bytes));
      } else {
#pragma unroll
        for (int c = 0; c < kLoadChannels; ++c) {
          if (c % 8 == 0 && c >= channels) break;
          if (c < channels) bits[c] = load_with_neighbours(offset_by(source, c, plane_bytes));
        }
      }
    }
#pragma unroll
    for (int c = 0; c < kLoadChannels; c += 8) {
      if (c >= 16 && first_channel + c >= plan.padded_channels) break;
      store_octet<Traits>(bits + c, scale, tile + (first_channel + c) / 8 * plan.tile_positions + position,
                          plan.padded_channels / 8 * plan.tile_positions, ignored, range);
    }
  }
  if constexpr (!Traits::kScaled) range.largest = max(range.largest << 1U, range.largest << 17U);
  range.largest = max(range.largest, ignored) - ignored;
  __syncwarp();
  return range;
}

template <class Traits>
__device__ __forceinline__ bool is_finite(const Range& range) {
  constexpr bool kFloat16 = std::is_same_v<typename Traits::Element, __half>;
  return range.largest < (kFloat16 ? 0xF8000000U : kInfiniteRange);
}

// The shift to convert a tile with again, or the same if it will do. Which tile came before may be chance,
// and only values below the floor would show that: they get the one shift that suits them best.
template <class Traits>
__device__ __forceinline__ int better_shift(const Range& range, int shift) {
  if (shift == range.shift() || (Traits::kSharesTiles && range.is_wide(shift, Traits::kFloorExponent)))
    return range.shift();
  const int top = range.exponent() + shift;
  return top >= kLeastTileExponent && top <= kTopExponent ? shift : range.shift(kTopExponent - 1);
}

template <class Traits>
__device__ __forceinline__ TileInfo describe_tile(const ConvArguments<typename Traits::Element>& args,
                                                  TileOrigin origin, const Range& range, int shift,
                                                  uint32_t ignored) {
  const ConvPlan& plan = args.plan;
  const bool wide = Traits::kScaled && range.is_wide(shift, Traits::kFloorExponent);
  // An infinity meets low parts and flushed weights, and anything may meet the zero taps of an odd kernel.
  const bool has_zero_taps = plan.transposed && ((plan.kernel_height | plan.kernel_width) & 1) != 0;
  const bool is_clean = ignored == 0 && is_finite<Traits>(range);
  return {.origin = origin,
          .unscale = power_of_two(-shift),
          .share_of_top = Traits::kScaled && range.largest != 0 ? power_of_two(shift - range.shift()) : 1,
          .doubt_below = range.largest == 0 ? kNoDoubt : (wide ? args.doubt_below : 0.0F),
          .may_give_false_nan = ignored == kIgnoreNonFinite || (has_zero_taps && !is_clean)};
}

// A block's first two tiles are its own, since the kernel that clears the count may still be running.
template <class Traits>
__device__ __forceinline__ int tile_after(const ConvArguments<typename Traits::Element>& args, int tile) {
  const int blocks = static_cast<int>(gridDim.y);
  if (!Traits::kSharesTiles || tile < blocks) return tile + blocks;
  wait_for_previous_kernel();
  return 2 * blocks + atomicAdd(&args.counts[blockIdx.x].taken, 1);
}

template <class Traits>
__device__ __forceinline__ void produce(const ConvArguments<typename Traits::Element>& args, int warp) {
  using Shared = ConvShared<Traits>;
  const ConvPlan& plan = args.plan;
  ConvControl& control = Shared::control();
  const bool leader = warp == 0 && threadIdx.x % kWarp == 0;
  RingCursor ring;
  int shift = Traits::kScaled ? kTopExponent - 2 : 0;
  int attempt = 0;
  for (int tile = blockIdx.y; tile < plan.tiles; ring.advance(plan.buffers)) {
    const TileOrigin origin = plan.origin(tile);
    control.empty[ring.slot].wait(ring.parity ^ 1U);
    const int next = leader ? tile_after<Traits>(args, tile) : 0;
    Range range;
    uint32_t ignored = 0;
    while (true) {
      range =
          load_tile<Traits>(args, origin, power_of_two(shift), ignored, Shared::tile(plan, ring.slot), warp);
      fence_async_proxy();
      if (leader) control.next_tiles[attempt % 2] = next;
      range = across_warps(range, control.ranges[attempt % 2], warp, Traits::kProducers * 4, 1);
      tile = control.next_tiles[attempt++ % 2];
      if (!Traits::kScaled || range.largest == 0) break;
      if (!is_finite<Traits>(range)) {
        ignored = ignored == 0 ? kIgnoreNan : kIgnoreNonFinite;
        continue;
      }
      const int better = better_shift<Traits>(range, shift);
      if (better == shift) break;
      shift = better;
    }
    if (leader) {
      control.tiles[ring.slot] = describe_tile<Traits>(args, origin, range, shift, ignored);
      control.full[ring.slot].arrive();
    }
  }
  // Each consumer learns of the end from the tile that would hold its next unit. All threads wait for that
  // one too: racecheck reports a hazard if the leader waits alone.
  for (int told = 0; told < Traits::kConsumers; told += plan.units(), ring.advance(plan.buffers)) {
    control.empty[ring.slot].wait(ring.parity ^ 1U);
    named_barrier_wait(1, Traits::kProducers * kWarpgroup);
    if (leader) {
      control.tiles[ring.slot].origin.image = kNoImage;
      control.full[ring.slot].arrive();
    }
  }
}

}  // namespace fusebench::cuda::sm90
