// The CUDA specimens' kernels, on contiguous float32 data. No launch is checked.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

namespace fusebench::specimens::gpu {

using Pointwise = void(const float* x, float* y, int64_t count, cudaStream_t stream);

Pointwise clamp, clamp_with_fminf, clamp_whole_vectors, clamp_whole_blocks, clamp_with_int_count,
    clamp_in_huge_blocks, approximate_tanh, fast_sigmoid;

// relu(x weight^T + bias) / 2, each element summed by one thread in plain order.
void naive_linear(const float* x, const float* weight, const float* bias, float* y, int64_t batch,
                  int64_t depth, int64_t features, cudaStream_t stream);

// Keeps the stream busy for about a millisecond.
void dawdle(cudaStream_t stream);

// What is queued on `later` from now on waits for what is queued on `earlier` now.
void order(cudaStream_t earlier, cudaStream_t later);

}  // namespace fusebench::specimens::gpu
