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

// Unscales the totals, repairs those in doubt, runs the epilogue and stores. It works on 16 values at a time
// in a loop, so that the code of the stages is there once.
template <class Tail>
__device__ __forceinline__ void finish_tile(const Arguments& args, Accumulator& total,
                                            const WeightRow (&rows)[2], int first_sample, int first_feature) {
  constexpr int kBatch = 16;
  const auto sample_offset = [](int i) { return i / 4 * 8 + i % 2; };
  const auto half = [](int i) { return i / 2 % 2; };
  prefetch_to_l1(args.x_scales + first_sample + threadIdx.x % kWarp / 4 * 16);
  prefetch_to_l1(args.x_scales + first_sample + threadIdx.x % kWarp / 4 * 16 + 8);
  float bias[2], parameter[2], unit[2], doubt[2];
  uint32_t largest[2];
#pragma unroll
  for (int h = 0; h < 2; ++h) {
    const int feature = min(first_feature + 8 * h, args.features - 1);
    bias[h] = args.channel.bias_of<float>(feature);
    parameter[h] = args.channel.parameter_of<float>(feature);
    largest[h] = max(rows[h].largest_range, __shfl_xor_sync(kAllLanes, rows[h].largest_range, 1));
    largest[h] = max(largest[h], __shfl_xor_sync(kAllLanes, largest[h], 2));
    unit[h] = power_of_two(-Range{.largest = largest[h]}.shift());
    int wide_steps = rows[h].wide_steps + __shfl_xor_sync(kAllLanes, rows[h].wide_steps, 1);
    wide_steps += __shfl_xor_sync(kAllLanes, wide_steps, 2);
    doubt[h] = split_doubt(16.0F * static_cast<float>(wide_steps));
  }

#pragma unroll 1
  for (int part = 0; part < kAccumulators / kBatch; ++part, first_sample += 32) {
    const auto inside = [&](int i) {
      return first_sample + sample_offset(i) < args.batch && first_feature + 8 * half(i) < args.features;
    };
    float values[kBatch];
    RowScale scales[kBatch / 2];
#pragma unroll
    for (int i = 0; i < kBatch / 2; ++i) scales[i] = args.x_scales[first_sample + i / 2 * 8 + i % 2];
    uint32_t in_doubt = 0;
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const RowScale& x = scales[i / 4 * 2 + i % 2];
      const bool trusted = is_trusted(total[i], (doubt[half(i)] + x.doubt) * unit[half(i)], x.largest,
                                      largest[half(i)], doubt[half(i)] > 0);
      if (!trusted && inside(i)) in_doubt |= 1U << i;
      values[i] = total[i] * x.unscale;
    }
    while (const uint32_t lanes = __ballot_sync(kAllLanes, in_doubt != 0)) {
      const int owner = __ffs(lanes) - 1;
      const int which = __ffs(in_doubt) - 1;
      const float exact =
          exact_product(args, __shfl_sync(kAllLanes, first_sample + sample_offset(which), owner),
                        __shfl_sync(kAllLanes, first_feature + 8 * half(which), owner));
      if (threadIdx.x % kWarp == owner) {
        in_doubt &= in_doubt - 1;
#pragma unroll
        for (int i = 0; i < kBatch; ++i) values[i] = i == which ? exact : values[i];
      }
    }
#pragma unroll
    for (int i = 0; i < kBatch; ++i) values[i] += bias[half(i)];
    Tail::apply(
        args, values, [&](int i) { return parameter[half(i)]; },
        [&](int i) { return place_in(args, first_sample + sample_offset(i), first_feature + 8 * half(i)); });
    float* output = args.output + static_cast<int64_t>(first_sample) * args.features + first_feature;
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      if (inside(i)) output[static_cast<int64_t>(sample_offset(i)) * args.features + 8 * half(i)] = values[i];
    }
#pragma unroll
    for (int i = 0; i + kBatch < kAccumulators; ++i) total[i] = total[i + kBatch];
  }
}

}  // namespace fusebench::cuda::sm90::splitting
