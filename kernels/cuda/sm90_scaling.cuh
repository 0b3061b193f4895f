// Carrying float32 values in FP16: a power-of-two scale for range, and a high and a low part for precision.
//
// Scaled values keep their relative precision down to a floor, and below it an absolute one of 2^-25. A
// group with values below the floor is "wide". Results that involve a wide group, and that are so small that
// the lost bits could show, are recomputed without tensor cores; so are those that are not finite.
#pragma once

#include "kernels/cuda/sm90_wgmma.cuh"

namespace fusebench::cuda::sm90 {

// Scaling brings a group's largest magnitude into [2^14, 2^15).
constexpr int kTopExponent = 14;
// From here up, high plus low part are good to 2^-20, and the high part alone is a normal FP16 number.
constexpr int kSplitFloorExponent = -5;
constexpr int kSingleFloorExponent = -14;

__device__ __forceinline__ float power_of_two(int exponent) { return __int_as_float((exponent + 127) << 23); }

// A Range's `largest` for an infinity. More means NaN.
constexpr uint32_t kInfiniteRange = 0xFF000000U;

// The largest and the smallest non-zero magnitude of some floats, as their bits shifted past the sign.
struct Range {
  uint32_t largest = 0;
  uint32_t below_smallest = ~0U;  // One less, so that zero wraps round and drops out of the minimum.

  // An offset makes the highest magnitudes wrap round, and drop out of `largest`.
  __device__ void include_bits(uint32_t bits, uint32_t offset = 0) {
    largest = max(largest, bits * 2 + offset);
    below_smallest = min(below_smallest, bits * 2 - 1);
  }
  __device__ void include(float value) { include_bits(__float_as_uint(value)); }
  __device__ void include(const Range& other) {
    largest = max(largest, other.largest);
    below_smallest = min(below_smallest, other.below_smallest);
  }

  [[nodiscard]] __device__ Range across_warp() const {
    return {__reduce_max_sync(kAllLanes, largest), __reduce_min_sync(kAllLanes, below_smallest)};
  }

  [[nodiscard]] __device__ int exponent() const { return static_cast<int>(largest >> 24U) - 127; }

  // The exponent of the scale. It is bounded so that the scale and its inverse are normal numbers; values
  // too small to be lifted by it count as wide.
  [[nodiscard]] __device__ int shift(int top = kTopExponent) const { return top - max(exponent(), -100); }

  [[nodiscard]] __device__ bool is_wide(int shift, int floor_exponent) const {
    return below_smallest < (static_cast<uint32_t>(floor_exponent - shift + 127) << 24U) - 1;
  }
};

// The range over a block of at most 32 warps. `per_warp` is in use until the block's next barrier.
__device__ __forceinline__ Range across_warps(Range range, Range* per_warp, int warp, int warps,
                                              int barrier) {
  range = range.across_warp();
  if (threadIdx.x % kWarp == 0) per_warp[warp] = range;
  named_barrier_wait(barrier, warps * kWarp);
  for (int other = 0; other < warps; ++other) range.include(per_warp[other]);
  return range;
}

// Two FP16 values each.
struct SplitPair {
  uint32_t high, low;
};

__device__ __forceinline__ SplitPair split(float first, float second, float scale) {
  first *= scale;
  second *= scale;
  const __half2 high = __floats2half2_rn(first, second);
  const __half2 low = __floats2half2_rn(first - __low2float(high), second - __high2float(high));
  return {*reinterpret_cast<const uint32_t*>(&high), *reinterpret_cast<const uint32_t*>(&low)};
}

}  // namespace fusebench::cuda::sm90
