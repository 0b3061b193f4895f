// Cheaper forms of stages, for the end of a chain that follows products of 11 bits or fewer.
#pragma once

#include "kernels/epilogue/stages.h"

namespace fusebench::cuda {

// Off by at most 2e-7, and by at most 2^-15 of the result.
struct ShortTanh {
  static __device__ __forceinline__ float value(float x, epilogue::Operands<float>) {
    float growth = x * (2 * epilogue::math::kLog2E);
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(growth));
    const float far = fmaf(epilogue::math::reciprocal(growth + 1.0F), -2.0F, 1.0F);
    return fabsf(x) < 0x1p-7F ? x : far;
  }
};

// Good to 2^-11, for a result of 16 bits.
struct CoarseTanh {
  static __device__ __forceinline__ float value(float x, epilogue::Operands<float>) {
    asm("tanh.approx.f32 %0, %0;" : "+f"(x));
    return x;
  }
};

// A minimax fit of the logarithm of the normal distribution's tail. The tail is good to 1.5e-5, and to 2^-12
// of itself as far as 3 standard deviations: also for a result of 16 bits.
struct CoarseGelu {
  static __device__ __forceinline__ float value(float x, epilogue::Operands<float>) {
    float tail = epilogue::math::polynomial(fabsf(x), -1.0F, -1.15050309F, -0.461532023F, -0.0499527329F,
                                            0.00626843088F, -0.000357809996F);
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(tail));
    return x * (x > 0.0F ? 1.0F - tail : tail);
  }
};

}  // namespace fusebench::cuda
