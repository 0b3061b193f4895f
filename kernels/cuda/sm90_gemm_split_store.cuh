// The split GEMM's epilogue: from a warp's scaled totals to the output.
#pragma once

#include "kernels/cuda/sm90_gemm_split_state.cuh"
#include "kernels/cuda/sm90_gemm_split_weights.cuh"

namespace fusebench::cuda::sm90::splitting {

// Whether a sum is right without a second look. `least` is the magnitude from which tiny values cannot
// matter. An infinity in x is carried by the low part alone, so it meets only the weight's high part, and the
// product has the right sign unless that was flushed to zero.
__device__ __forceinline__ bool is_trusted(float sum, float least, uint32_t x_range, uint32_t weight_range,
                                           bool weights_are_wide) {
  const uint32_t larger = max(x_range, weight_range);
  const bool is_infinite = fabsf(sum) == INFINITY;
  const bool if_finite = (min(x_range, weight_range) == 0) | ((fabsf(sum) >= least) & !is_infinite);
  const bool if_not =
      (larger > kInfiniteRange) | ((weight_range < kInfiniteRange) & (is_infinite | !weights_are_wide));
  return larger < kInfiniteRange ? if_finite : if_not;
}

// The slow path: one output as a plain FP32 dot product, by a whole warp.
__device__ __forceinline__ float exact_product(const Arguments& args, int sample, int feature) {
  const float* x = args.x + sample * args.x_stride;
  const float* weight = args.weight + feature * args.weight_stride;
  const int lane = threadIdx.x % kWarp;
  // The rest of the cluster waits for this warp, so keep many loads in flight.
  constexpr int kBatch = 8;
  const int quads = args.depth / 4;
  if (lane < 2) prefetch_to_l2(reinterpret_cast<const char*>(lane == 0 ? x : weight), quads * 16);
  float4 sums{};
#pragma unroll 1
  for (int first = lane; first - lane < quads; first += kBatch * kWarp) {
    float4 a[kBatch] = {}, b[kBatch] = {};
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      if (first + i * kWarp >= quads) continue;
      a[i] = __ldg(reinterpret_cast<const float4*>(x) + first + i * kWarp);
      b[i] = __ldg(reinterpret_cast<const float4*>(weight) + first + i * kWarp);
    }
    __syncwarp();  // or the compiler would put each load off until its use
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      sums = {fmaf(a[i].x, b[i].x, sums.x), fmaf(a[i].y, b[i].y, sums.y), fmaf(a[i].z, b[i].z, sums.z),
              fmaf(a[i].w, b[i].w, sums.w)};
    }
  }
  if (const int k = args.depth / 4 * 4 + lane; k < args.depth) sums.x = fmaf(x[k], weight[k], sums.x);
  float sum = (sums.x + sums.y) + (sums.z + sums.w);
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_xor_sync(kAllLanes, sum, distance);
  return sum;
}

// Total i of a thread belongs to this sample after its first, and to this one of its two features.
__device__ constexpr int sample_offset(int i) { return i / 4 * 8 + i % 2; }
__device__ constexpr int half_of(int i) { return i / 2 % 2; }

// Sixteen totals of each lane, for a sink.
struct Piece {
  static __device__ constexpr Spot of_value(int i) { return {sample_offset(i), 8 * half_of(i)}; }
  static __device__ constexpr Spot of_lane(int lane) { return {lane % 4 * 2, lane / 4}; }
};

// What the four lanes of a weight row found on the way.
struct RowSummary {
  uint32_t largest;
  float unit, doubt;

  __device__ explicit RowSummary(const WeightRow& row) {
    largest = max(row.largest_range, __shfl_xor_sync(kAllLanes, row.largest_range, 1));
    largest = max(largest, __shfl_xor_sync(kAllLanes, largest, 2));
    unit = power_of_two(-Range{.largest = largest}.shift());
    int wide_steps = row.wide_steps + __shfl_xor_sync(kAllLanes, row.wide_steps, 1);
    wide_steps += __shfl_xor_sync(kAllLanes, wide_steps, 2);
    doubt = split_doubt(16.0F * static_cast<float>(wide_steps));
  }

  [[nodiscard]] __device__ float least_sum(float x_doubt) const { return (doubt + x_doubt) * unit; }
};

// The usual case, which is cheap to tell: all is finite, and no sum is small enough for any sample's doubt.
__device__ __forceinline__ bool unscale_if_all_trusted(const Arguments& args, Accumulator& total,
                                                       const RowSummary (&rows)[2], int tile_sample) {
  const int lane = threadIdx.x % kWarp;
  float unscales[kTile / kWarp];
  float x_doubt = 0;
  uint32_t largest = max(rows[0].largest, rows[1].largest);
#pragma unroll
  for (int i = 0; i < kTile / kWarp; ++i) {
    const RowScale x = args.x_scales[min(tile_sample + kWarp * i + lane, args.batch - 1)];
    unscales[i] = x.unscale, x_doubt = fmaxf(x_doubt, x.doubt), largest = max(largest, x.largest);
  }
  x_doubt = __uint_as_float(__reduce_max_sync(kAllLanes, __float_as_uint(x_doubt)));
  float least[2] = {INFINITY, INFINITY}, magnitudes[2] = {};
#pragma unroll
  for (int i = 0; i < kAccumulators; ++i) {
    least[half_of(i)] = fminf(least[half_of(i)], fabsf(total[i]));
    magnitudes[half_of(i)] += fabsf(total[i]);
  }
  bool trusted = (largest < kInfiniteRange) & (magnitudes[0] + magnitudes[1] < INFINITY);
#pragma unroll
  for (int h = 0; h < 2; ++h) trusted &= (least[h] >= rows[h].least_sum(x_doubt)) | (rows[h].largest == 0);
  if (!__all_sync(kAllLanes, trusted)) return false;
#pragma unroll
  for (int i = 0; i < kAccumulators; ++i)
    total[i] *= __shfl_sync(kAllLanes, unscales[sample_offset(i) / kWarp], lane % 4 * 2 + sample_offset(i));
  return true;
}

// It takes the first 16 totals in a loop, and puts them back at the end.
__device__ __forceinline__ void unscale_and_repair(const Arguments& args, Accumulator& total,
                                                   const RowSummary (&rows)[2], int first_sample,
                                                   int first_feature) {
  constexpr int kBatch = 16;
#pragma unroll 1
  for (int part = 0; part < kAccumulators / kBatch; ++part, first_sample += 2 * kBatch) {
    float values[kBatch];
    RowScale scales[kBatch / 2];
#pragma unroll
    for (int i = 0; i < kBatch / 2; ++i) scales[i] = args.x_scales[first_sample + i / 2 * 8 + i % 2];
    uint32_t in_doubt = 0;
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const RowScale& x = scales[i / 4 * 2 + i % 2];
      const RowSummary& row = rows[half_of(i)];
      const bool exists =
          first_sample + sample_offset(i) < args.batch && first_feature + 8 * half_of(i) < args.features;
      if (!is_trusted(total[i], row.least_sum(x.doubt), x.largest, row.largest, row.doubt > 0) && exists)
        in_doubt |= 1U << i;
      values[i] = total[i] * x.unscale;
    }
    while (const uint32_t lanes = __ballot_sync(kAllLanes, in_doubt != 0)) {
      const int owner = __ffs(lanes) - 1;
      const int which = __ffs(in_doubt) - 1;
      const float exact =
          exact_product(args, __shfl_sync(kAllLanes, first_sample + sample_offset(which), owner),
                        __shfl_sync(kAllLanes, first_feature + 8 * half_of(which), owner));
      if (threadIdx.x % kWarp == owner) {
        in_doubt &= in_doubt - 1;
#pragma unroll
        for (int i = 0; i < kBatch; ++i) values[i] = i == which ? exact : values[i];
      }
    }
#pragma unroll
    for (int i = 0; i < kAccumulators; ++i)
      total[i] = i + kBatch < kAccumulators ? total[i + kBatch] : values[i % kBatch];
  }
}

// At the start of a tile, for its end.
__device__ __forceinline__ void prefetch_for_epilogue(const Arguments& args, int tile_sample,
                                                      int first_feature) {
  prefetch_to_l1(args.x_scales + tile_sample + threadIdx.x % kWarp * 4);
  prefetch_to_l1(args.x_scales + tile_sample + threadIdx.x % kWarp * 4 + 2);
  const int feature = min(first_feature + static_cast<int>(threadIdx.x % 2) * 8, args.features - 1);
  if (args.channel.bias != nullptr) prefetch_to_l1(static_cast<const float*>(args.channel.bias) + feature);
}

__device__ __forceinline__ void store_piece(const Arguments& args, const float (&values)[kPieceValues],
                                            int first_sample, int first_feature) {
  const uint32_t row_bytes = args.features * sizeof(float);
  float* const output = args.output + static_cast<int64_t>(first_sample) * args.features + first_feature;
  const int samples[2] = {first_feature < args.features ? args.batch - first_sample : 0,
                          first_feature + 8 < args.features ? args.batch - first_sample : 0};
#pragma unroll
  for (int i = 0; i < kPieceValues; ++i)
    store_if(sample_offset(i) < samples[half_of(i)],
             offset_by(output, sample_offset(i), row_bytes) + 8 * half_of(i), 0, values[i]);
}

// Unscales the totals, runs the tail and stores. The loop keeps the code of the stages short.
template <class Tail>
__device__ __forceinline__ void finish_tile(const Arguments& args, Accumulator& total,
                                            const WeightRow (&weights)[2], int tile_sample,
                                            int first_feature) {
  constexpr int kBatch = kPieceValues;
  int first_sample = tile_sample + static_cast<int>(threadIdx.x % 4) * 2;
  float bias[2], parameter[2];
#pragma unroll
  for (int h = 0; h < 2; ++h) {
    const int feature = min(first_feature + 8 * h, args.features - 1);
    bias[h] = args.channel.bias_of<float>(feature);
    parameter[h] = args.channel.parameter_of<float>(feature);
  }
  const RowSummary rows[2] = {RowSummary(weights[0]), RowSummary(weights[1])};
  if (!unscale_if_all_trusted(args, total, rows, tile_sample))
    unscale_and_repair(args, total, rows, first_sample, first_feature);

#pragma unroll 1
  for (int part = 0; part < kAccumulators / kBatch; ++part, first_sample += 2 * kBatch) {
    float values[kBatch];
#pragma unroll
    for (int i = 0; i < kBatch; ++i) values[i] = total[i] + bias[half_of(i)];
    if constexpr (IsSink<Tail>) {
      Tail::template take<Piece>(args, values,
                                 {first_sample & -kSplitPiece.row, first_feature & -kSplitPiece.column});
    } else {
      Tail::apply(
          args, values, [&](int i) { return parameter[half_of(i)]; },
          [&](int i) {
            return place_in(args, first_sample + sample_offset(i), first_feature + 8 * half_of(i));
          });
    }
    if constexpr (kStoresValues<Tail>) store_piece(args, values, first_sample, first_feature);
#pragma unroll
    for (int i = 0; i + kBatch < kAccumulators; ++i) total[i] = total[i + kBatch];
  }
}

}  // namespace fusebench::cuda::sm90::splitting
