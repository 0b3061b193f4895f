// output = epilogue(x w^T) at FP32 accuracy on Hopper's tensor cores.
#pragma once

#include "kernels/cuda/launch.h"
#include "kernels/epilogue/pass.h"

namespace fusebench::cuda::sm90 {

struct Gemm {
  int64_t batch, features, depth;
  // Row-major, starting on 16 bytes, with rows a multiple of 4 elements apart.
  const float* x;  // batch x depth
  int64_t x_stride;
  const float* weight;  // features x depth
  int64_t weight_stride;
  float* output;  // batch x features, dense
  epilogue::Epilogue epilogue;
};

constexpr int kGemmTile = 128;
constexpr int kGemmDepthStep = 64;
// The copy engine's coordinates are 32 bits wide.
constexpr int64_t kGemmMaxSize = int64_t{1} << 29;

// About the size of x.
int64_t scratch_bytes(const Gemm& gemm);

// Every size must be from 1 to kGemmMaxSize.
void run(const Gemm& gemm, void* scratch, const Target& target);

}  // namespace fusebench::cuda::sm90
