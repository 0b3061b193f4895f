// output = epilogue(x w^T) in one kernel, on Hopper's tensor cores.
#pragma once

#include "kernels/cuda/kernel_names.h"
#include "kernels/cuda/launch.h"

namespace fusebench::cuda::sm90 {

// No size may be 0, and plan/engines.cpp has the upper limits.
struct Gemm {
  int64_t batch, features, depth;
  // Row-major, with every row starting on 16 bytes.
  const void* x;  // batch x depth
  int64_t x_stride;
  const void* weight;  // features x depth
  int64_t weight_stride;
  void* output;  // batch x features, dense
  Finish finish;
};

// At FP32 accuracy. A pair of multiprocessors computes 128 samples x 256 features, 64 of K at a step.
int64_t split_scratch_bytes(const Gemm& gemm);
void run_split(const Gemm& gemm, void* scratch, const Target& target);

}  // namespace fusebench::cuda::sm90
