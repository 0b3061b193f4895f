// The chain on a batch of values that stays in L1, with AVX-512, AVX2 or plain code chosen at load time.
#pragma once

#include "kernels/epilogue/chain.h"

#if defined(__x86_64__) && !defined(__clang__)
#define FUSEBENCH_VECTORISED __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define FUSEBENCH_VECTORISED
#endif

namespace fusebench::cpu {

constexpr int kBatch = 256;
constexpr int64_t kBatchesPerTask = 64;
constexpr int64_t kPrefetchedBatches = 2;

template <class T>
struct alignas(64) Batch {
  T at[kBatch];
};

// A Xeon's core gets more from memory by asking ahead than by storing past the caches.
bool prefers_prefetching();

// `parameter` is read only by stages that need it. `input` and `output` point at kBatch values, which may
// be the same ones. With `prefetch`, both must have kPrefetchedBatches more behind those.
void apply(const epilogue::Chain<float>& chain, const float* input, const Batch<float>& parameter,
           float* output, bool prefetch = false);
void apply(const epilogue::Chain<double>& chain, const double* input, const Batch<double>& parameter,
           double* output, bool prefetch = false);

void add(const float* input, const Batch<float>& bias, Batch<float>& sums);

// Turns the upstream gradient into the gradients by the input, in place, and by the parameter.
void differentiate(const epilogue::Derivative<float>& derivative, Batch<float>& saved,
                   const Batch<float>& parameter, Batch<float>& gradient, Batch<float>& parameter_gradient);
void differentiate(const epilogue::Derivative<double>& derivative, Batch<double>& saved,
                   const Batch<double>& parameter, Batch<double>& gradient,
                   Batch<double>& parameter_gradient);

}  // namespace fusebench::cpu
