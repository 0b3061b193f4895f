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

  // Whether a value overflowed, which leaves its low part not finite, or is zero or below the floor.
  [[nodiscard]] __device__ __forceinline__ bool are_suspect() const {
    constexpr uint32_t kFloors = 0x00010001U * ((15 + kSplitFloorExponent) << 10);
    uint32_t least[4], low_products[2] = {};
#pragma unroll
    for (int k = 0; k < 4; ++k) {
      least[k] = least_magnitudes(least_magnitudes(high[k][0], high[k][1]),
                                  least_magnitudes(high[k][2], high[k][3]));
      low_products[0] = multiply_add_halves(low[k][0], low[k][2], low_products[0]);
      low_products[1] = multiply_add_halves(low[k][1], low[k][3], low_products[1]);
    }
    uint32_t smallest =
        least_magnitudes(least_magnitudes(least[0], least[1]), least_magnitudes(least[2], least[3]));
    for (const uint32_t sum : low_products) smallest = multiply_add_halves(sum, 0, smallest);
    return !both_at_least(smallest, kFloors);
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
