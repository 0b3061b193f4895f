// Elementary functions for the stages, good to a few units in the last place over the whole range.
//
// The float versions are free of branches and library calls, so the same source is cheap in a CUDA
// thread and vectorises on a CPU. All of them pass NaN on. Doubles use the standard library.
#pragma once

#include <cmath>
#include <cstdint>

#ifdef __CUDACC__
#define FUSEBENCH_INLINE __host__ __device__ __forceinline__
#define FUSEBENCH_INLINE_LAMBDA
#ifdef __CUDA_ARCH__
#define FUSEBENCH_UNROLL _Pragma("unroll")
#else
#define FUSEBENCH_UNROLL
#endif
#else
#define FUSEBENCH_INLINE inline __attribute__((always_inline))
#define FUSEBENCH_INLINE_LAMBDA __attribute__((always_inline))
#define FUSEBENCH_UNROLL _Pragma("GCC ivdep")
#endif

namespace fusebench::epilogue::math {

template <class T>
FUSEBENCH_INLINE T at_least(T x, T bound) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  if constexpr (sizeof(T) == sizeof(float)) {
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(bound));
    return x;
  }
#endif
  return x < bound ? bound : x;
}

template <class T>
FUSEBENCH_INLINE T at_most(T x, T bound) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  if constexpr (sizeof(T) == sizeof(float)) {
    asm("min.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(bound));
    return x;
  }
#endif
  return x > bound ? bound : x;
}

template <class T>
FUSEBENCH_INLINE T clamp(T x, T low, T high) {
  return at_most(at_least(x, low), high);
}

// Never joined with a product before it, so that equal values cancel exactly.
template <class T>
FUSEBENCH_INLINE T difference(T x, T y) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(T) == sizeof(float)) return __fsub_rn(x, y);
#endif
  return x - y;
}

// Coefficients run from the constant term up.
template <class... Rest>
FUSEBENCH_INLINE float polynomial([[maybe_unused]] float x, float constant, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return constant;
  } else {
    return polynomial(x, rest...) * x + constant;
  }
}

// 1 / x for x of at least 1; results below the normal range may be flushed to zero.
FUSEBENCH_INLINE float reciprocal(float x) {
#ifdef __CUDA_ARCH__
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
#else
  return 1.0F / x;
#endif
}
FUSEBENCH_INLINE double reciprocal(double x) { return 1.0 / x; }

constexpr float kLog2E = 1.44269504F;

#ifndef __CUDA_ARCH__
// x as power * log(2) + rest, for a CPU's exponentials.
struct Reduced {
  float rest;
  float scale;  // 2^(power + kLift)
};

template <int kLift>
FUSEBENCH_INLINE Reduced reduce(float x) {
  // Adding 1.5 * 2^23 rounds to an integer, which then stands in the low bits, with an exponent's bias.
  constexpr float kShift = 12582912.0F + 127 + kLift;
  const float shifted = x * kLog2E + kShift;
  const float power = shifted - kShift;
  return {.rest = (x - power * 0.693359375F) + power * 2.12194440e-4F,
          .scale = __builtin_bit_cast(float, __builtin_bit_cast(uint32_t, shifted) << 23U)};
}
#endif

// e^x for x of at most 40.
FUSEBENCH_INLINE float exp(float x) {
  x = at_least(x, -105.0F);
#ifdef __CUDA_ARCH__
  // The rounding of x * log2(e) alone would cost |x| units in the last place, so add it back.
  const float power = x * kLog2E;
  const float rest = fmaf(power, 1.90465421e-9F, fmaf(power, -0.693147182F, x));
  float result;
  asm("ex2.approx.f32 %0, %1;" : "=f"(result) : "f"(power));
  return fmaf(result, rest, result);
#else
  // 2^power may lie below the normal range, so it is made 2^64 times too large and the series as much too
  // small.
  constexpr float kUnit = 0x1p-64F;
  const auto [rest, scale] = reduce<64>(x);
  const float series = polynomial(rest, kUnit, kUnit, 0.49999994F * kUnit, 0.166665196F * kUnit,
                                  0.0416683927F * kUnit, 0.00836875848F * kUnit, 0.00138145278F * kUnit);
  return series * scale;
#endif
}
FUSEBENCH_INLINE double exp(double x) { return std::exp(x); }

// e^x - 1 for x of at most 0.
FUSEBENCH_INLINE float expm1(float x) {
  const float series =
      polynomial(x, 0.5F, 1.0F / 6, 1.0F / 24, 1.0F / 120, 1.0F / 720, 1.0F / 5040, 1.0F / 40320);
  const float near_zero = series * x * x + x;
  const float far = exp(x) - 1.0F;
  return x > -0.5F ? near_zero : far;
}
FUSEBENCH_INLINE double expm1(double x) { return std::expm1(x); }

// log(1 + x) for x in [0, 1], as 2 atanh(x / (2 + x)).
FUSEBENCH_INLINE float log1p(float x) {
  const float s = x * reciprocal(2.0F + x);
  const float square = s * s;
  const float series = polynomial(square, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9, 2.0F / 11, 2.0F / 12);
  // 2s = x - xs, which keeps the reciprocal's error out of the leading term.
  return s * (series * square - x) + x;
}
FUSEBENCH_INLINE double log1p(double x) { return std::log1p(x); }

FUSEBENCH_INLINE float tanh(float x) {
#ifdef __CUDA_ARCH__
  const float square = x * x;
  const float series =
      polynomial(square, -0.333332986F, 0.133319244F, -0.0537837967F, 0.0207958445F, -0.00589499297F);
  const float near_zero = series * square * x + x;
  // Where the argument's rounding is large the exponential no longer matters, so the bare instruction does.
  float growth = std::fabs(x) * (2 * kLog2E);
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(growth));
  const float far = std::copysign(fmaf(reciprocal(growth + 1.0F), -2.0F, 1.0F), x);
  return square < 0.36F ? near_zero : far;
#else
  // m / (m + 2) for m = e^(2|x|) - 1 cancels nowhere, so one series serves the whole range.
  const auto [rest, scale] = reduce<0>(2.0F * at_most(std::fabs(x), 10.0F));
  const float series = polynomial(rest, 0.5F, 1.0F / 6, 1.0F / 24, 1.0F / 120, 1.0F / 720, 1.0F / 5040);
  const float m = (series * (rest * rest) + rest) * scale + (scale - 1.0F);
  return std::copysign(m / (m + 2.0F), x);
#endif
}
FUSEBENCH_INLINE double tanh(double x) { return std::tanh(x); }

template <class T>
FUSEBENCH_INLINE T sigmoid(T x) {
  const T decay = exp(-std::fabs(x));
  return (x < T(0) ? decay : T(1)) * reciprocal(T(1) + decay);
}

// The standard normal distribution function. Unlike (1 + erf) / 2 it does not cancel for negative x.
FUSEBENCH_INLINE float normal_cdf(float x) {
  const float distance = at_most(std::fabs(x), 15.0F);
  // Minimax fits of the tail over e^(-x^2 / 2). A CPU is bound by its multipliers, and takes the shorter.
#ifdef __CUDA_ARCH__
  const float u = reciprocal(1.0F + 0.3125F * distance);
  const float ratio =
      u * polynomial(u, 0.124633104F, 0.125453755F, 0.105384648F, 0.123493962F, -0.0498947501F, 0.209877357F,
                     -0.199615717F, 0.067537196F, -0.00686951401F);
#else
  const float ratio = polynomial(distance, 0.5F, 0.342269301F, 0.108280584F, 0.0144043053F) /
                      polynomial(distance, 1.0F, 1.48242056F, 0.899393678F, 0.271037221F, 0.0361174978F);
#endif
  const float tail = ratio * exp(-0.5F * distance * distance);
  return x > 0.0F ? 1.0F - tail : tail;
}
FUSEBENCH_INLINE double normal_cdf(double x) { return 0.5 * std::erfc(x * -0.70710678118654752); }

}  // namespace fusebench::epilogue::math
