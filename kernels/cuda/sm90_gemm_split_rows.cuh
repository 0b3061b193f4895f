// The GEMM's first kernel: scales each row of x and splits it into FP16 high and low parts.
#pragma once

#include "kernels/cuda/sm90_gemm_split_state.cuh"

namespace fusebench::cuda::sm90::splitting {

struct SplitRows {
  __half* parts;  // All high rows, then all low rows.
  RowScale* scales;
  int64_t padded_depth;
};

// Reads four floats from a 16-byte boundary, with zeros from `end` on.
__device__ __forceinline__ float4 load_quad(const float* row, int64_t first, int64_t end) {
  if (first + 4 <= end) return __ldg(reinterpret_cast<const float4*>(row + first));
  const auto element = [&](int i) { return first + i < end ? __ldg(row + first + i) : 0.0F; };
  return {element(0), element(1), element(2), 0.0F};
}

constexpr int kSplitThreads = 256;

// Within each 32 of K, a GEMM thread reads eight consecutive weights, which is not the order that wgmma's
// fragments have. The order of a sum is free, so x is stored to match: pair 4q + r goes to place 4r + q.
// A thread keeps kKept quads in registers, and reads any further ones twice.
template <int kKept>
__global__ void __launch_bounds__(kSplitThreads)
    split_rows(const float* x, int64_t stride, int64_t depth, const SplitRows out) {
  __shared__ uint32_t storage[kSplitThreads / kWarp][2];  // raw, since a Range has initialisers
  auto* const per_warp = reinterpret_cast<Range*>(storage);
  let_next_kernel_start();
  const float* row = x + blockIdx.x * stride;

  constexpr int kStride = kSplitThreads * 4;
  const int first = threadIdx.x * 4;
  Range range;
  const auto include = [&](float4 quad) {
    for (const float value : {quad.x, quad.y, quad.z, quad.w}) range.include(value);
  };
  float4 kept[kKept];
#pragma unroll
  for (int i = 0; i < kKept; ++i) kept[i] = load_quad(row, first + i * kStride, depth);
#pragma unroll
  for (const float4& quad : kept) include(quad);
#pragma unroll 4
  for (int64_t k = first + kKept * kStride; k < depth; k += kStride) include(load_quad(row, k, depth));
  const Range mine = range;
  range = across_warps(range, per_warp, threadIdx.x / kWarp, kSplitThreads / kWarp, 0);
  const int shift = range.shift();
  const int wide_threads = __syncthreads_count(mine.is_wide(shift, kSplitFloorExponent));
  if (threadIdx.x == 0) {
    const auto wide_terms = static_cast<float>(wide_threads * 4 * epilogue::ceil_div(depth, kStride));
    out.scales[blockIdx.x] = {power_of_two(-shift), split_doubt(wide_terms), range.largest};
  }

  auto* high = reinterpret_cast<uint32_t*>(out.parts + blockIdx.x * out.padded_depth);
  auto* low = high + gridDim.x * out.padded_depth / 2;
  const auto write = [&](int64_t k, float4 quad) {
    SplitPair left = split(quad.x, quad.y, power_of_two(shift));
    SplitPair right = split(quad.z, quad.w, power_of_two(shift));
    // In a row with an infinity the finite values do not matter. See is_trusted().
    if (range.largest >= kInfiniteRange) left = {0, left.high}, right = {0, right.high};
    const int64_t place = k / 32 * 16 + k % 8 * 2 + k % 32 / 8;
    high[place] = left.high;
    high[place + 4] = right.high;
    low[place] = left.low;
    low[place + 4] = right.low;
  };
#pragma unroll
  for (int i = 0; i < kKept; ++i) {
    if (first + i * kStride < out.padded_depth) write(first + i * kStride, kept[i]);
  }
#pragma unroll 4
  for (int64_t k = first + kKept * kStride; k < out.padded_depth; k += kStride)
    write(k, load_quad(row, k, depth));
}

}  // namespace fusebench::cuda::sm90::splitting
