// How the streaming engine's first kernels turn values into operands.
//
// float32 is scaled by a power of two and rounded to FP16; when split, what is left follows as a low part. A
// value that then lies below FP16's normal range is tiny: it is counted, and kept from becoming zero. So
// zeros, infinities and NaN multiply as they would in float32, and only tiny values can put a sum in doubt.
#pragma once

#include "kernels/cuda/sm90_product_plan.h"
#include "kernels/cuda/sm90_scaling.cuh"

namespace fusebench::cuda::sm90::packing {

enum class Mode { Copy, Round, Split, SplitTf32 };  // Two TF32 parts need no scale.

FUSEBENCH_INLINE constexpr bool is_scaled(Mode mode) { return mode == Mode::Round || mode == Mode::Split; }

template <class T, int kCount>
struct alignas(kCount * sizeof(T) > 16 ? 16 : kCount * sizeof(T)) Run {
  T values[kCount];
};

// The first `present` of them; the rest are zeros.
template <int kCount, class Element>
__device__ __forceinline__ Run<Element, kCount> load_run(const Element* first, int64_t stride, int present,
                                                         bool is_aligned) {
  if (is_aligned && present >= kCount) return *reinterpret_cast<const Run<Element, kCount>*>(first);
  Run<Element, kCount> run{};
#pragma unroll
  for (int i = 0; i < kCount; ++i) {
    if (i < present) run.values[i] = __ldg(first + i * stride);
  }
  return run;
}

template <int kCount>
__device__ __forceinline__ float largest_finite(float largest, const Run<float, kCount>& run) {
#pragma unroll
  for (const float value : run.values)
    largest = fabsf(value) < INFINITY ? fmaxf(largest, fabsf(value)) : largest;
  return largest;
}

__device__ __forceinline__ float largest_in_warp(float largest) {
  return __uint_as_float(__reduce_max_sync(kAllLanes, __float_as_uint(largest)));
}

// The exponent of the scale that brings `largest` to that exponent.
__device__ __forceinline__ int shift_for(float largest, int top) {
  return Range{.largest = __float_as_uint(largest) * 2}.shift(top);
}

// `place` counts operands. Returns how many of the values were tiny.
template <Mode kMode, int kCount, class Element>
__device__ __forceinline__ int store_run(const Run<Element, kCount>& run, float scale, void* packed,
                                         int64_t place, int64_t low_offset) {
  int tiny_values = 0;
  if constexpr (kMode == Mode::Copy) {
    *reinterpret_cast<Run<Element, kCount>*>(static_cast<Element*>(packed) + place) = run;
  } else if constexpr (kMode == Mode::SplitTf32) {
    Run<float, kCount> high, low;
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const float value = run.values[i];
      const bool can_round_up = fabsf(value) < 0x1p127F;
      high.values[i] =
          truncated_to_tf32(__uint_as_float(__float_as_uint(value) + (can_round_up ? 0x1000 : 0)));
      low.values[i] = value - high.values[i];
    }
    *reinterpret_cast<decltype(high)*>(static_cast<float*>(packed) + place) = high;
    *reinterpret_cast<decltype(low)*>(static_cast<float*>(packed) + place + low_offset) = low;
  } else {
    Run<uint32_t, kCount / 2> high, low;  // A run of __half2 would be stored a member at a time.
#pragma unroll
    for (int i = 0; i < kCount; i += 2) {
      float whole[2], rounded[2];
#pragma unroll
      for (int e = 0; e < 2; ++e) {
        whole[e] = rounded[e] = run.values[i + e] * scale;
        if (run.values[i + e] != 0 && fabsf(whole[e]) < 0x1p-14F) {
          ++tiny_values;
          rounded[e] = copysignf(fmaxf(fabsf(whole[e]), 0x1p-24F), whole[e]);
          whole[e] = copysignf(fmaxf(fabsf(whole[e]), 0x1p-35F), whole[e]);
        }
      }
      const __half2 pair = __floats2half2_rn(rounded[0], rounded[1]);
      const __half2 rest = __floats2half2_rn((whole[0] - __low2float(pair)) * kLowPartScale,
                                             (whole[1] - __high2float(pair)) * kLowPartScale);
      high.values[i / 2] = *reinterpret_cast<const uint32_t*>(&pair);
      low.values[i / 2] = *reinterpret_cast<const uint32_t*>(&rest);
    }
    __half* const first = static_cast<__half*>(packed) + place;
    *reinterpret_cast<decltype(high)*>(first) = high;
    if constexpr (kMode == Mode::Split) *reinterpret_cast<decltype(low)*>(first + low_offset) = low;
  }
  return tiny_values;
}

}  // namespace fusebench::cuda::sm90::packing
