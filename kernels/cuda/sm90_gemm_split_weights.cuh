// How the split GEMM turns float32 weights into wgmma's register operands.
//
// A row keeps its scale for as long as that suits it. Finding a row's range costs nearly as much as splitting
// it, so a warp splits first, and looks at the range only if the parts are suspect.
#pragma once

#include "kernels/cuda/sm90_scaling.cuh"

namespace fusebench::cuda::sm90::splitting {

// A thread's share of 64 of K of one weight row.
struct WeightRow {
  float4 values[4];
  int shift = Range{}.shift();
  // Of this lane's values, over the steps whose range was found. The others are less than twice as large as
  // the row's largest here, and none is wide.
  uint32_t largest_range = 0;
  int wide_steps = 0;

  template <class Boxes>
  __device__ __forceinline__ void load(const Boxes& boxes, unsigned row) {
#pragma unroll
    for (int i = 0; i < 4; ++i) values[i] = boxes[i / 2][row][(threadIdx.x % 4 * 2 + i % 2) ^ (row % 8)];
  }

  // Of the float below each magnitude, which for zero is negative: it drops out of a signed maximum and of an
  // unsigned minimum alike. An addition finds it, and leaves the busier integer unit alone.
  [[nodiscard]] __device__ __forceinline__ Range range() const {
    int largest = 0;
    uint32_t below_smallest = 0x7FFFFFFFU;
#pragma unroll
    for (const float4& quad : values) {
      for (const float value : {quad.x, quad.y, quad.z, quad.w}) {
        const int below = __float_as_int(__fadd_rd(fabsf(value), -0x1p-149F));
        largest = max(largest, below);
        below_smallest = min(below_smallest, static_cast<uint32_t>(below));
      }
    }
    return {static_cast<uint32_t>(largest) * 2, below_smallest * 2 + 1};
  }

  [[nodiscard]] __device__ __forceinline__ bool scale_suits(Range mine) const {
    return (mine.exponent() + shift <= kTopExponent) & !mine.is_wide(shift, kSplitFloorExponent);
  }

  // `unsuited` has a bit for each lane of the warp. Four lanes share a row.
  __device__ __forceinline__ void rescale(Range mine, uint32_t unsuited) {
    uint32_t largest = max(mine.largest, __shfl_xor_sync(kAllLanes, mine.largest, 1));
    largest = max(largest, __shfl_xor_sync(kAllLanes, largest, 2));
    if ((unsuited >> (threadIdx.x % kWarp / 4 * 4) & 0xFU) != 0) shift = Range{.largest = largest}.shift();
    wide_steps += mine.is_wide(shift, kSplitFloorExponent) ? 1 : 0;
  }
};

struct Fragments {
  uint32_t high[4][4], low[4][4];

  __device__ __forceinline__ void fill(const WeightRow (&rows)[2]) {
#pragma unroll
    for (int h = 0; h < 2; ++h) {
      const float scale = power_of_two(rows[h].shift);
#pragma unroll
      for (int k = 0; k < 4; ++k) {
        const float4 quad = rows[h].values[k];
        const SplitPair first = split(quad.x, quad.y, scale);
        const SplitPair second = split(quad.z, quad.w, scale);
        high[k][h] = first.high, high[k][h + 2] = second.high;
        low[k][h] = first.low, low[k][h + 2] = second.low;
      }
    }
  }

  // Whether a value overflowed, or is zero or below the floor. Doubling drops the signs, and what is below
  // the floor then wraps round to the top. The carries between the halves move a limit by one place at most.
  [[nodiscard]] __device__ __forceinline__ bool are_suspect() const {
    constexpr uint32_t kBoth = 0x00010001U;
    constexpr uint32_t kFloor = (15 + kSplitFloorExponent) << 11, kInfinity = 31 << 11;
    constexpr uint32_t kLessFloors = kBoth * (0x10000 - kFloor), kLimits = kBoth * (kInfinity - kFloor - 1);
    uint32_t most[2] = {};
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const uint32_t(&step)[4] = high[i / 2];
      most[i % 2] =
          larger_halves(most[i % 2], step[i % 2] * 2 + kLessFloors, step[i % 2 + 2] * 2 + kLessFloors);
    }
    return larger_halves(most[0], most[1], kLimits) != kLimits;
  }
};

// A wary warp looks at the range first. It is wary at the start, and after a step that was suspect.
template <class Action>
__device__ __forceinline__ Fragments split_weights(WeightRow (&rows)[2], bool& is_wary,
                                                   const Action& before_rescaling) {
  Fragments fragments;
  bool was_wary = false;
#pragma unroll 1
  do {
    if (is_wary) {
      const Range ranges[2] = {rows[0].range(), rows[1].range()};
      uint32_t unsuited[2];
#pragma unroll
      for (int h = 0; h < 2; ++h) {
        rows[h].largest_range = max(rows[h].largest_range, ranges[h].largest);
        unsuited[h] = __ballot_sync(kAllLanes, !rows[h].scale_suits(ranges[h]));
      }
      if ((unsuited[0] | unsuited[1]) != 0) {
        before_rescaling();
        rows[0].rescale(ranges[0], unsuited[0]);
        rows[1].rescale(ranges[1], unsuited[1]);
      }
    }
    fragments.fill(rows);
    was_wary = is_wary;
    is_wary = __any_sync(kAllLanes, fragments.are_suspect());
  } while (is_wary && !was_wary);
  return fragments;
}

}  // namespace fusebench::cuda::sm90::splitting
