// The chain on a batch of values that stays in L1, with AVX-512, AVX2 or plain code chosen at load time.
#pragma once

#include "kernels/epilogue/chain.h"

namespace fusebench::cpu {

constexpr int kBatch = 256;
constexpr int64_t kBatchesPerTask = 64;

template <class T>
struct alignas(64) Batch {
  T at[kBatch];
};

// `parameter` is read only by stages that need it. `input` and `output` point at kBatch values, which may
// be the same ones.
void apply(const epilogue::Chain<float>& chain, const float* input, const Batch<float>& parameter,
           float* output);
void apply(const epilogue::Chain<double>& chain, const double* input, const Batch<double>& parameter,
           double* output);

// Turns the upstream gradient into the gradients by the input, in place, and by the parameter.
void differentiate(const epilogue::Derivative<float>& derivative, Batch<float>& saved,
                   const Batch<float>& parameter, Batch<float>& gradient, Batch<float>& parameter_gradient);
void differentiate(const epilogue::Derivative<double>& derivative, Batch<double>& saved,
                   const Batch<double>& parameter, Batch<double>& gradient,
                   Batch<double>& parameter_gradient);

}  // namespace fusebench::cpu
