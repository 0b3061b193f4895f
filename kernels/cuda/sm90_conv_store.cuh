// The convolution's epilogue: from a unit's accumulators to NCHW rows.
//
// A warp passes its 16 x 128 values through shared memory in four pieces, after which each lane holds one
// pixel of every row and stores are contiguous. A piece's rows are 16 channels of 32 pixels, or for a
// transposed convolution 8 channels of twice 32.
#pragma once

#include "kernels/cuda/sm90_conv_state.cuh"

namespace fusebench::cuda::sm90 {

constexpr int kPieceRows = 16;

struct Unit {
  int image, first_column, first_position;
  int block, resident_block;
  TileInfo tile;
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

template <bool kTransposed, int kPiece>
__device__ __forceinline__ void stage_piece(const Accumulator& sums, const float (&scale)[2],
                                            const float (&bias)[2], float* staging) {
  const int row = threadIdx.x % kWarp / 4;
  const int quad = threadIdx.x % 4;
#pragma unroll
  for (int j = 0; j < 4; ++j) {
    const auto value = [&](int h, int e) {
      return fmaf(sums[16 * kPiece + 4 * j + 2 * h + e], scale[h], bias[h]);
    };
    if constexpr (kTransposed) {
      float* place = staging + (2 * row + j / 2) * kStagingRowFloats + j % 2 * 16 + 4 * quad;
      *reinterpret_cast<float4*>(place) = {value(0, 0), value(1, 0), value(0, 1), value(1, 1)};
    } else {
#pragma unroll
      for (int h = 0; h < 2; ++h) {
        float* place = staging + (row + 8 * h) * kStagingRowFloats + 8 * j + 2 * quad;
        *reinterpret_cast<float2*>(place) = {value(h, 0), value(h, 1)};
      }
    }
  }
}

template <class Traits, bool kTransposed>
__device__ __forceinline__ void finish_unit(const ConvArguments<typename Traits::Element>& args,
                                            const Unit& unit, Accumulator& sums, int warp) {
  constexpr int kPixels = kTransposed ? 2 : 1;  // Row i is pixel i % kPixels of channel i / kPixels.
  const ConvPlan& plan = args.plan;
  const int lane = threadIdx.x % kWarp;
  const int first_channel = plan.channel(unit.block, warp % 4 * 16);
  const int channels = plan.out_channels - first_channel;
  if (channels <= 0) return;
  const RowInfo* rows = ConvShared<Traits>::rows(plan, unit.resident_block) + warp % 4 * 16;
  float* staging = ConvShared<Traits>::staging(warp);

  float scale[2], bias[2];
  bool careful = unit.tile.doubt_below > 0;
#pragma unroll
  for (int h = 0; h < 2; ++h) {
    const RowInfo row = rows[lane / 4 + 8 * h];
    scale[h] = row.unscale * unit.tile.unscale;
    bias[h] = row.bias;
    careful |= row.doubt_below > 0 || !(scale[h] >= 0x1p-126F && scale[h] < INFINITY);
  }
  careful = __any_sync(kAllLanes, careful);
  if (careful) {
    // NaN marks a sum to be recomputed.
#pragma unroll
    for (int h = 0; h < 2; ++h) {
      const RowInfo row = rows[lane / 4 + 8 * h];
      const float least = fmaxf(row.doubt_below, unit.tile.doubt_below);
      scale[h] = unit.tile.unscale;
#pragma unroll
      for (int i = 0; i < kAccumulators / 2; ++i) {
        float& sum = sums[i / 2 * 4 + 2 * h + i % 2];
        sum = fabsf(sum) > least || least == 0 ? sum * row.unscale : NAN;
      }
    }
  }

  const int plane = plan.out_height * plan.out_width;
  auto* const output =
      args.output + (static_cast<int64_t>(unit.image) * plan.out_channels + first_channel) * plane;
  stage_piece<kTransposed, 0>(sums, scale, bias, staging);
#pragma unroll 1
  for (int piece = 0; piece < 4; ++piece) {
    const auto pixel = [&](int which) {
      const int offset = kTransposed ? 16 * which + lane / 2 : lane;
      return plan.output_pixel(unit.first_column, unit.first_position + 32 * piece + offset,
                               {unit.block % 2, lane % 2});
    };
    __syncwarp();
    if (careful) {
#pragma unroll 1
      for (int i = 0; i < kPieceRows; ++i) {
        float& value = staging[i * kStagingRowFloats + lane];
        if (value == value || i / kPixels >= channels || !plan.in_output(pixel(i % kPixels))) continue;
        value = exact_output(args, unit.image, first_channel + i / kPixels, pixel(i % kPixels)) +
                rows[i / kPixels].bias;
      }
    }
    float values[kPieceRows];
#pragma unroll
    for (int i = 0; i < kPieceRows; ++i) values[i] = staging[i * kStagingRowFloats + lane];
    __syncwarp();
    // Staging the next piece now frees the registers of one piece for the chain.
    if (piece == 0) stage_piece<kTransposed, 1>(sums, scale, bias, staging);
    if (piece == 1) stage_piece<kTransposed, 2>(sums, scale, bias, staging);
    if (piece == 2) stage_piece<kTransposed, 3>(sums, scale, bias, staging);

    apply(args.chain, values, [&](int i) { return rows[i / kPixels].parameter; });

#pragma unroll
    for (int which = 0; which < kPixels; ++which) {
      const Pixel out = pixel(which);
#ifdef SKIP_STORE
      if (values[0] != 123.456F) continue;
#endif
      if (!plan.in_output(out)) continue;
      auto* place = output + (out.y * plan.out_width + out.x);
      if (channels >= kPieceRows / kPixels) {
#pragma unroll
        for (int c = 0; c < kPieceRows / kPixels; ++c)
          place[static_cast<int64_t>(c) * plane] = values[c * kPixels + which];
      } else {
#pragma unroll
        for (int c = 0; c < kPieceRows / kPixels; ++c) {
          if (c < channels) place[static_cast<int64_t>(c) * plane] = values[c * kPixels + which];
        }
      }
    }
  }
}

}  // namespace fusebench::cuda::sm90
