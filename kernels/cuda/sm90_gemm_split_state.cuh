// What the parts of the split GEMM share: its sizes, its arguments, its shared memory.
#pragma once

#include "kernels/cuda/matrix_sink.cuh"
#include "kernels/cuda/sm90_gemm_tiles.cuh"
#include "kernels/cuda/sm90_scaling.cuh"

namespace fusebench::cuda::sm90::splitting {

constexpr int kTile = 128;
constexpr int kStep = 64;
constexpr int kWeightSlots = 4;
constexpr int kXSlots = 3;
constexpr int kConsumerWarps = 8;
constexpr int kThreads = 3 * kWarpgroup;

// Each term with a value below the floor is off by at most 2^-25 * 2^15. Returns the scaled sum below which
// that many such errors could come to more than 2^-22 of it.
__device__ __forceinline__ float split_doubt(float terms) { return 0x1p12F * sqrtf(terms); }

struct alignas(16) RowScale {
  float unscale, doubt;
  uint32_t largest;
};

struct Shared {
  float4 weights[kWeightSlots][2][kTile][8];  // Two boxes of 32 of K.
  __half x[kXSlots][2][kTile][kStep];         // High and low parts.
  Barrier weights_full[kWeightSlots], weights_empty[kWeightSlots], x_full[kXSlots], x_empty[kXSlots];
};

struct Arguments {
  CUtensorMap weight_map, x_map;
  TileGrid<kTile, 2 * kTile> tiles;
  const float* x;
  const float* weight;
  const RowScale* x_scales;
  float* output;
  int64_t x_stride, weight_stride;
  int batch, features, depth, steps;
  int steps_per_product;  // The tensor cores add up so many by themselves.
  epilogue::ChannelValues channel;
  epilogue::Chain<float> chain;
  EngineOperands tail;
};

}  // namespace fusebench::cuda::sm90::splitting
