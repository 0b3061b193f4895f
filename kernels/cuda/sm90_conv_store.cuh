// The convolution's epilogue: from a unit's accumulators to NCHW rows.
//
// A warp passes its 16 x 128 values through shared memory four rows at a time, after which its lanes hold
// neighbouring pixels. It stores one channel's whole run before the next one's: stores that follow each other
// are merged on their way to L2, and only the ends of a run can leave a sector partly written.
#pragma once

#include "kernels/cuda/sm90_conv_state.cuh"

namespace fusebench::cuda::sm90 {

constexpr int kPieceValues = kPieceRows * kUnitPositions / kWarp;

struct Unit {
  TileInfo tile;
  int first_position;
  int block, resident_block;
};

// The slow path: one output straight from its definition, by a whole warp.
template <bool kTransposed, class Element>
__device__ __forceinline__ float exact_output(const ConvArguments<Element>& args, int image, int channel,
                                              Pixel out) {
  const ConvPlan& plan = args.plan;
  const Element* x = args.x + static_cast<int64_t>(image) * plan.in_channels * (plan.height * plan.width);
  double sum = 0;
#pragma unroll 2
  for (int k = threadIdx.x % kWarp; k < plan.taps_down * plan.taps_across * plan.in_channels; k += kWarp) {
    const int tap = k / plan.in_channels;
    const int in_channel = k % plan.in_channels;
    Pixel kernel{tap / plan.taps_across, tap % plan.taps_across};
    Pixel in{out.y + kernel.y - plan.pad_height, out.x + kernel.x - plan.pad_width};
    if (kTransposed) {
      const Pixel padded{out.y + plan.pad_height, out.x + plan.pad_width};
      in = {(padded.y >> 1) - kernel.y, (padded.x >> 1) - kernel.x};
      kernel = {2 * kernel.y + (padded.y & 1), 2 * kernel.x + (padded.x & 1)};
    }
    if (!plan.in_input(in) || kernel.y >= plan.kernel_height || kernel.x >= plan.kernel_width) continue;
    const float input = x[(static_cast<int64_t>(in_channel) * plan.height + in.y) * plan.width + in.x];
    const float weight = args.weight[plan.weight_index(channel, in_channel, kernel)];
    sum += static_cast<double>(input) * weight;
  }
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_xor_sync(kAllLanes, sum, distance);
  return static_cast<float>(sum);
}

// Rows lie in the order 0, 2, 1, 3, which keeps both the writes and the reads free of bank conflicts.
__device__ __forceinline__ int staging_row(int row) { return (row % 2 * 2 + row / 2) * kStagingRowFloats; }

// Half of the lanes hold the piece's rows.
template <int kHalf>
__device__ __forceinline__ void stage_piece(const Accumulator& sums, int piece, float* staging) {
  const int lane = threadIdx.x % kWarp;
  if (lane / 16 != piece % 2) return;
  auto* place = reinterpret_cast<float2*>(staging + staging_row(lane / 4 % 4)) + lane % 4;
#pragma unroll
  for (int j = 0; j < 16; ++j) place[4 * j] = {sums[4 * j + 2 * kHalf], sums[4 * j + 2 * kHalf + 1]};
}

// Unscales the sums and adds the biases. Returns whether any may be NaN as a mark to have it recomputed.
__device__ __forceinline__ bool unscale_sums(Accumulator& sums, const RowInfo* rows, const TileInfo& tile) {
  const RowInfo mine[2] = {rows[threadIdx.x % kWarp / 4], rows[threadIdx.x % kWarp / 4 + 8]};
  float scale[2], least[2];
  bool careful = tile.may_give_false_nan;
#pragma unroll
  for (int h = 0; h < 2; ++h) {
    least[h] = fmaxf(mine[h].doubt_below * tile.share_of_top, tile.doubt_below);
    if (fminf(mine[h].doubt_below, tile.doubt_below) == kNoDoubt && least[h] < INFINITY) least[h] = 0;
    scale[h] = mine[h].unscale * tile.unscale;
    careful |= !(scale[h] >= 0x1p-126F && scale[h] < INFINITY);
  }
  // Most wide tiles and rows have no sum small enough to matter, and finding that out is cheap.
  if (least[0] > 0 || least[1] > 0) {
    float smallest[2] = {INFINITY, INFINITY};
#pragma unroll
    for (int i = 0; i < kAccumulators; ++i) smallest[i / 2 % 2] = fminf(smallest[i / 2 % 2], fabsf(sums[i]));
#pragma unroll
    for (int h = 0; h < 2; ++h) careful |= least[h] > 0 && (smallest[h] <= least[h] || least[h] == INFINITY);
  }
  careful = __any_sync(kAllLanes, careful);
  if (careful) {
    scale[0] = scale[1] = tile.unscale;
#pragma unroll
    for (int i = 0; i < kAccumulators; ++i) {
      const int h = i / 2 % 2;
      sums[i] = fabsf(sums[i]) > least[h] || least[h] == 0 ? sums[i] * mine[h].unscale : NAN;
    }
  }
#pragma unroll
  for (int i = 0; i < kAccumulators; ++i) sums[i] = fmaf(sums[i], scale[i / 2 % 2], mine[i / 2 % 2].bias);
  return careful;
}

template <class Traits, bool kTransposed, class Tail>
__device__ __forceinline__ void finish_unit(const ConvArguments<typename Traits::Element>& args,
                                            const Unit& unit, Accumulator& sums, int warp) {
  // Value i of a piece is pixel 32 (i % kRun) + lane of its channel i / kRun.
  constexpr int kPhases = kTransposed ? 2 : 1;
  constexpr int kRun = kPhases * kUnitPositions / kWarp;
  constexpr int kChannels = kPieceRows / kPhases;
  constexpr int kBytes = sizeof(typename Traits::Element);
  const ConvPlan& plan = args.plan;
  const int lane = static_cast<int>(threadIdx.x % kWarp);
  int channel = plan.channel(unit.block, warp % 4 * 16);
  if (channel >= plan.out_channels) return;
  const RowInfo* rows = ConvShared<Traits>::rows(plan, unit.resident_block) + warp % 4 * 16;
  float* staging = ConvShared<Traits>::staging(warp);
  const bool careful = unscale_sums(sums, rows, unit.tile);
  stage_piece<0>(sums, 0, staging);

  float* const staged_by_lane = staging + staging_row(lane % kPhases) + lane / kPhases;
  const auto staged = [&](int i) -> float& {
    return staged_by_lane[staging_row(i / kRun * kPhases) + i % kRun * (kWarp / kPhases)];
  };
  const auto pixel = [&](int j) {
    return plan.template output_pixel<kTransposed>(unit.tile.origin.first_column,
                                                   unit.first_position + lane / kPhases + kWarp / kPhases * j,
                                                   {unit.block & 1, lane & 1});
  };
  const int plane = plan.out_height * plan.out_width;
  int64_t channel_start =
      (static_cast<int64_t>(unit.tile.origin.image) * plan.out_channels + channel) * plane;

  const auto take_piece = [&](float(&values)[kPieceValues]) {
    __syncwarp();
    if (careful) {
#pragma unroll 1
      for (int i = 0; i < kPieceValues; ++i) {
        if (channel + i / kRun >= plan.out_channels) break;
        const Pixel out = pixel(i % kRun);
        for (uint32_t marked = __ballot_sync(kAllLanes, isnan(staged(i)) && plan.in_output(out)); marked != 0;
             marked &= marked - 1) {
          const int owner = __ffs(marked) - 1;
          const float exact = exact_output<kTransposed>(
              args, unit.tile.origin.image, channel + i / kRun,
              {__shfl_sync(kAllLanes, out.y, owner), __shfl_sync(kAllLanes, out.x, owner)});
          if (lane == owner) staged(i) = exact + rows[i / kRun * kPhases].bias;
        }
      }
    }
#pragma unroll
    for (int i = 0; i < kPieceValues; ++i) values[i] = staged(i);
    __syncwarp();
  };

  // Staging one piece ahead frees half of the accumulators before the chain needs registers.
  float values[kPieceValues];
  take_piece(values);
  stage_piece<0>(sums, 1, staging);

  uint32_t offsets[kRun], masks[kRun];
#pragma unroll
  for (int j = 0; j < kRun; ++j) {
    const Pixel out = pixel(j);
    offsets[j] = (out.y * plan.out_width + out.x) * kBytes;
    uint32_t mask = ~0U;
    if constexpr (Traits::kMayOverlap) {
      mask = plan.template store_mask<kTransposed>(unit.tile.origin.first_column, unit.first_position,
                                                   kWarp * j + lane, out);
    }
    masks[j] = plan.in_output(out) ? mask : 0;
  }
  // A value that is not stored gets the place of one that exists.
  const auto place_of = [&](int i) -> epilogue::Place {
    const int step = min(i / kRun, plan.out_channels - 1 - channel);
    const uint32_t inner = masks[i % kRun] != 0 ? offsets[i % kRun] / kBytes : 0;
    return {channel_start + static_cast<int64_t>(step) * plane + inner, unit.tile.origin.image,
            channel + step, inner};
  };
#pragma unroll 1
  for (int piece = 1;; ++piece) {
    Tail::apply(
        args, values, [&](int i) { return rows[i / kRun * kPhases].parameter; }, place_of);

#pragma unroll
    for (int c = 0; c < kChannels; ++c, ++channel, channel_start += plane) {
      if (channel >= plan.out_channels) return;
      auto* const output = args.output + channel_start;
      const uint32_t bit = Traits::kMayOverlap ? 1U << (static_cast<uint32_t>(channel_start) % kSector) : ~0U;
#pragma unroll
      for (int j = 0; j < kRun; ++j) store_if(masks[j] & bit, output, offsets[j], values[c * kRun + j]);
    }
    if (piece == 4) return;
    rows += kPieceRows;
    take_piece(values);
    if (piece < 3) stage_piece<1>(sums, piece + 1, staging);
  }
}

}  // namespace fusebench::cuda::sm90
