#include "kernels/cpu/batch.h"

#include <cstring>
#include <initializer_list>
#include <type_traits>

namespace fusebench::cpu {
namespace {

template <class T>
FUSEBENCH_INLINE bool none_negative(const T* values) {
  using Bits = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;
  Bits signs = 0;
#pragma GCC unroll 8
  for (int i = 0; i < kBatch; ++i) signs |= __builtin_bit_cast(Bits, values[i]);
  return signs >= 0;
}

// The first stage reads the input where it lies, so a chain of one stage is a single trip through memory.
template <class T>
FUSEBENCH_INLINE void apply_batch(const epilogue::Chain<T>& chain, const T* input, const Batch<T>& parameter,
                                  T* output, bool prefetch) {
  if (chain.size == 0) std::memmove(output, input, sizeof(Batch<T>));
  for (int s = 0; s < chain.size; ++s, input = output) {
    epilogue::Step<T> step = chain.steps[s];
    // Like libtorch, skip ELU's exponential where no value needs it.
    if (step.op == epilogue::Op::Elu && none_negative(input)) step = {epilogue::Op::Multiply, step.b, 0};
    visit_in_chain(step.op, [&]<class Stage>(Stage) FUSEBENCH_INLINE_LAMBDA {
      const auto run = [&](int first, int count) FUSEBENCH_INLINE_LAMBDA {
#pragma omp simd
        for (int i = first; i < first + count; ++i)
          output[i] = Stage::value(input[i], epilogue::Operands<T>{step.a, step.b, parameter.at[i]});
      };
      if (!prefetch || s > 0) return run(0, kBatch);
      // A few lines at a time, or the requests would stall the arithmetic that they are to overlap.
      constexpr int kLine = 64 / sizeof(T);
      for (int first = 0; first < kBatch; first += 2 * kLine) {
        for (const int line : {first, first + kLine}) {
          __builtin_prefetch(input + kPrefetchedBatches * kBatch + line);
          __builtin_prefetch(output + kPrefetchedBatches * kBatch + line);
        }
        run(first, 2 * kLine);
      }
    });
  }
}

template <class T>
FUSEBENCH_INLINE void differentiate_batch(const epilogue::Derivative<T>& derivative, Batch<T>& saved,
                                          const Batch<T>& parameter, Batch<T>& gradient,
                                          Batch<T>& parameter_gradient) {
  epilogue::differentiate(
      derivative, saved.at, [&](int i) FUSEBENCH_INLINE_LAMBDA { return parameter.at[i]; }, gradient.at,
      parameter_gradient.at);
}

}  // namespace

bool prefers_prefetching() {
#ifdef __x86_64__
  return __builtin_cpu_is("intel");
#else
  return false;
#endif
}

FUSEBENCH_VECTORISED void apply(const epilogue::Chain<float>& chain, const float* input,
                                const Batch<float>& parameter, float* output, bool prefetch) {
  apply_batch(chain, input, parameter, output, prefetch);
}

void apply(const epilogue::Chain<double>& chain, const double* input, const Batch<double>& parameter,
           double* output, bool prefetch) {
  apply_batch(chain, input, parameter, output, prefetch);
}

FUSEBENCH_VECTORISED void add(const float* input, const Batch<float>& bias, Batch<float>& sums) {
#pragma omp simd
  for (int i = 0; i < kBatch; ++i) sums.at[i] = bias.at[i] + input[i];
}

FUSEBENCH_VECTORISED void differentiate(const epilogue::Derivative<float>& derivative, Batch<float>& saved,
                                        const Batch<float>& parameter, Batch<float>& gradient,
                                        Batch<float>& parameter_gradient) {
  differentiate_batch(derivative, saved, parameter, gradient, parameter_gradient);
}

void differentiate(const epilogue::Derivative<double>& derivative, Batch<double>& saved,
                   const Batch<double>& parameter, Batch<double>& gradient,
                   Batch<double>& parameter_gradient) {
  differentiate_batch(derivative, saved, parameter, gradient, parameter_gradient);
}

}  // namespace fusebench::cpu
