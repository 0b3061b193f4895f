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

// The slow path: one output straight from its definition.
template <class Element>
__device__ __forceinline__ float exact_output(const ConvArguments<Element>& args, int image, int channel,
                                              Pixel out) {
  const ConvPlan& plan = args.plan;
  const int plane = plan.height * plan.width;
  const int weight_stride = static_cast<int>(plan.weight_index(0, 1, {0, 0}));
  double sum = 0;
#pragma unroll 1
  for (int tap = 0; tap < plan.kernel_height * plan.kernel_width; ++tap) {
    const Pixel kernel{tap / plan.kernel_width, tap % plan.kernel_width};
    Pixel in{out.y + kernel.y - plan.pad_height, out.x + kernel.x - plan.pad_width};
    if (plan.transposed) {
      in = {out.y + plan.pad_height - kernel.y, out.x + plan.pad_width - kernel.x};
      if (((in.y | in.x) & 1) != 0) continue;
      in = {in.y / 2, in.x / 2};
    }
    if (!plan.in_input(in)) continue;
    const Element* x =
        args.x + static_cast<int64_t>(image) * plan.in_channels * plane + (in.y * plan.width + in.x);
    const Element* weight = args.weight + plan.weight_index(channel, 0, kernel);
#pragma unroll 4
    for (int c = 0; c < plan.in_channels; ++c, x += plane, weight += weight_stride) {
      sum += static_cast<double>(static_cast<float>(*x)) * static_cast<float>(*weight);
    }
  }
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
  float scale[2];
  bool careful = tile.doubt_below > 0;
#pragma unroll
  for (int h = 0; h < 2; ++h) {
    scale[h] = mine[h].unscale * tile.unscale;
    careful |= mine[h].doubt_below > 0 || !(scale[h] >= 0x1p-126F && scale[h] < INFINITY);
  }
  careful = __any_sync(kAllLanes, careful);
  if (careful) {
    scale[0] = scale[1] = tile.unscale;
#pragma unroll
    for (int i = 0; i < kAccumulators; ++i) {
      const float least = fmaxf(mine[i / 2 % 2].doubt_below, tile.doubt_below);
      sums[i] = fabsf(sums[i]) > least || least == 0 ? sums[i] * mine[i / 2 % 2].unscale : NAN;
    }
  }
#pragma unroll
  for (int i = 0; i < kAccumulators; ++i) sums[i] = fmaf(sums[i], scale[i / 2 % 2], mine[i / 2 % 2].bias);
  return careful;
}

template <class Traits, bool kTransposed>
__device__ __forceinline__ void finish_unit(const ConvArguments<typename Traits::Element>& args,
                                            const Unit& unit, Accumulator& sums, int warp) {
  // Value i of a piece is pixel 32 (i % kRun) + lane of its channel i / kRun.
  constexpr int kPhases = kTransposed ? 2 : 1;
  constexpr int kRun = kPhases * kUnitPositions / kWarp;
  constexpr int kChannels = kPieceRows / kPhases;
  constexpr int kBytes = sizeof(typename Traits::Element);
  constexpr int kSector = kSectorBytes / kBytes;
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
    return plan.template output_pixel<kTransposed>(unit.tile.origin.first_column, unit.first_position + lane / kPhases + kWarp / kPhases * j,
                             {unit.block & 1, lane & 1});
  };
  const int plane = plan.out_height * plan.out_width;
  int64_t channel_start = (static_cast<int64_t>(unit.tile.origin.image) * plan.out_channels + channel) * plane;

  const auto take_piece = [&](float(&values)[kPieceValues]) {
    __syncwarp();
    if (careful) {
#pragma unroll 1
      for (int i = 0; i < kPieceValues; ++i) {
        if (staged(i) == staged(i) || channel + i / kRun >= plan.out_channels || !plan.in_output(pixel(i % kRun))) continue;
        staged(i) = exact_output(args, unit.tile.origin.image, channel + i / kRun, pixel(i % kRun)) + rows[i / kRun * kPhases].bias;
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

  int offsets[kRun];  // In bytes; negative where there is no output.
#pragma unroll
  for (int j = 0; j < kRun; ++j) {
    const Pixel out = pixel(j);
    const int offset = (out.y * plan.out_width + out.x) * kBytes;
    offsets[j] = plan.in_output(out) ? offset : -1;
  }
  const bool overlaps = plan.unit_stride < kUnitPositions;
  const int shared_with_earlier = overlaps && unit.first_position > 0 ? lane : kSector;
  const int shared_with_later = overlaps ? lane - (kWarp - kSector) : -1;
#pragma unroll 1
  for (int piece = 1;; ++piece) {
    apply(args.chain, values, [&](int i) { return rows[i / kRun * kPhases].parameter; });

#pragma unroll
    for (int c = 0; c < kChannels; ++c, ++channel, channel_start += plane) {
      if (channel >= plan.out_channels) return;
      auto* const output = args.output + channel_start;
#pragma unroll
      for (int j = 0; j < kRun; ++j) {
        const uint32_t element = static_cast<uint32_t>(channel_start) + static_cast<uint32_t>(offsets[j]) / kBytes;
        bool mine = true;
        if (j == 0) mine &= !ConvPlan::belongs_to_earlier_unit(shared_with_earlier, element, kSector);
        if (j == kRun - 1) mine &= ConvPlan::belongs_to_earlier_unit(shared_with_later, element, kSector);
        store_at(output, mine ? offsets[j] : -1, values[c * kRun + j]);
      }
    }
    if (piece == 4) return;
    rows += kPieceRows;
    take_piece(values);
    if (piece < 3) stage_piece<1>(sums, piece + 1, staging);
  }
}

}  // namespace fusebench::cuda::sm90
