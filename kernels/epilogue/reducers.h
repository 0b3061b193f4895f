// The ways to reduce many values to a few, for every kernel that does so.
//
// Each has a state that stands for some values. `of` gives that of a batch, in which `present(i)` says
// whether value i counts; if any does, the first does. `merge` joins two states, and `finish` gives the
// results.
#pragma once

#include <type_traits>

#include "kernels/epilogue/math.h"

namespace fusebench::epilogue {

enum class Reducer : int32_t { None, Sum, Max, Min, Exponentials, Moments };

constexpr int kReducerResults = 3;
using ReducerResults = float[kReducerResults];

constexpr int state_bytes(Reducer reducer) {
  if (reducer == Reducer::Moments) return 16;
  return reducer == Reducer::Exponentials ? 8 : 4;
}

namespace reducers {

// In pairs, which keeps a sum's error small and its additions independent.
template <int kCount, class Term, class Join>
FUSEBENCH_INLINE float fold(const Term& term, const Join& join, int first = 0) {
  if constexpr (kCount == 1) {
    return term(first);
  } else {
    return join(fold<kCount / 2>(term, join, first),
                fold<kCount - kCount / 2>(term, join, first + kCount / 2));
  }
}

template <int kCount, class Term>
FUSEBENCH_INLINE float sum_of(const Term& term) {
  return fold<kCount>(term, [](float first, float second) { return first + second; });
}

struct All {
  FUSEBENCH_INLINE bool operator()(int /*index*/) const { return true; }
};

// Its one result is its state.
template <class Monoid>
struct Plain : Monoid {
  using State = float;

  template <int kCount, class Present>
  static FUSEBENCH_INLINE State of(const float (&values)[kCount], const Present& present) {
    return fold<kCount>([&](int i) { return present(i) ? values[i] : Monoid::none(); },
                        [](float first, float second) { return Monoid::merge(first, second); });
  }
  static FUSEBENCH_INLINE void finish(State state, float /*epsilon*/, ReducerResults& results) {
    results[0] = state;
  }
};

struct Adding {
  static FUSEBENCH_INLINE float none() { return 0; }
  static FUSEBENCH_INLINE float merge(float first, float second) { return first + second; }
};
using Sum = Plain<Adding>;

// Only the instruction keeps a NaN of either side.
FUSEBENCH_INLINE float unless_nan([[maybe_unused]] float bound, float result) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  return result;
#else
  return bound != bound ? bound : result;
#endif
}

struct Greatest {
  static FUSEBENCH_INLINE float none() { return -INFINITY; }
  static FUSEBENCH_INLINE float merge(float first, float second) {
    return unless_nan(second, math::at_least(first, second));
  }
};
using Max = Plain<Greatest>;

struct Least {
  static FUSEBENCH_INLINE float none() { return INFINITY; }
  static FUSEBENCH_INLINE float merge(float first, float second) {
    return unless_nan(second, math::at_most(first, second));
  }
};
using Min = Plain<Least>;

// The sum of e^(x - peak), where the peak is the largest value, kept finite. Its results are the peak, the
// sum's logarithm, and its reciprocal, which is NaN after an infinity as a softmax is.
struct Exponentials {
  struct alignas(8) State {
    float peak, sum;
  };
  static constexpr float kLargest = 0x1.fffffep127F;

  // Where the exponent's rounding is large the term no longer matters, so the bare instruction does.
  static FUSEBENCH_INLINE float term(float x, float peak) {
    float power = math::difference(x, peak) * math::kLog2E;
#ifdef __CUDA_ARCH__
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(power));
    return power;
#else
    return std::exp2(power);
#endif
  }

  static FUSEBENCH_INLINE State none() { return {-kLargest, 0}; }

  template <int kCount, class Present>
  static FUSEBENCH_INLINE State of(const float (&values)[kCount], const Present& present) {
    const float peak = math::clamp(Max::of(values, present), -kLargest, kLargest);
    return {peak, sum_of<kCount>([&](int i) { return present(i) ? term(values[i], peak) : 0.0F; })};
  }
  static FUSEBENCH_INLINE State merge(State first, State second) {
    const float peak = Max::merge(first.peak, second.peak);
    return {peak, first.sum * term(first.peak, peak) + second.sum * term(second.peak, peak)};
  }
  static FUSEBENCH_INLINE void finish(State state, float /*epsilon*/, ReducerResults& results) {
    results[0] = state.peak;
    results[1] = std::log(state.sum);
    results[2] = state.sum < INFINITY ? 1 / state.sum : NAN;
  }
};

// By Chan's formula. Its results are the mean, the variance, and 1 / sqrt(variance + epsilon).
struct Moments {
  struct alignas(16) State {
    float mean, squares, count, unused;
  };

  static FUSEBENCH_INLINE State none() { return {}; }

  // Measured from the first value, so that equal values have exactly that mean.
  template <int kCount, class Present>
  static FUSEBENCH_INLINE State of(const float (&values)[kCount], const Present& present) {
    if (!present(0)) return none();
    const float count = sum_of<kCount>([&](int i) { return present(i) ? 1.0F : 0.0F; });
    const auto distance = [&](int i) { return math::difference(values[i], values[0]); };
    const float share = std::is_same_v<Present, All> ? 1.0F / kCount : math::reciprocal(count);
    const float shift = sum_of<kCount>([&](int i) { return present(i) ? distance(i) : 0.0F; }) * share;
    float squares[2] = {};
#ifdef __CUDA_ARCH__
#pragma unroll
#endif
    for (int i = 0; i < kCount; ++i) {
      if (present(i)) squares[i % 2] += (distance(i) - shift) * (distance(i) - shift);
    }
    return {values[0] + shift, squares[0] + squares[1], count, 0};
  }
  static FUSEBENCH_INLINE State merge(State first, State second) {
    const float count = first.count + second.count;
    const float gap = second.mean - first.mean;
    const float shift = first.count == 0 ? gap : gap * (second.count * math::reciprocal(count));
    const float between = second.count == 0 ? 0 : shift * (gap * first.count);
    return {first.mean + shift, first.squares + second.squares + between, count, 0};
  }
  static FUSEBENCH_INLINE void finish(State state, float epsilon, ReducerResults& results) {
    results[0] = state.mean;
    results[1] = state.squares / state.count;
    results[2] = 1 / std::sqrt(results[1] + epsilon);
  }
};

struct None : Sum {};

}  // namespace reducers
}  // namespace fusebench::epilogue
