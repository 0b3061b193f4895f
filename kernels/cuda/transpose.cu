// A tiled transpose, which brings the operands of the gradient products into the layout that the GEMM reads.
#include "kernels/cuda/pointwise.h"

namespace fusebench::cuda {
namespace {

constexpr int kTile = 64;
constexpr int kRowsAtOnce = 4;

__global__ void __launch_bounds__(kTile* kRowsAtOnce)
    transpose_tiles(const float* __restrict__ input, int64_t rows, int64_t columns,
                    float* __restrict__ output, int64_t output_stride) {
  __shared__ float tile[kTile][kTile + 1];
  const int64_t tiles_across = epilogue::ceil_div(columns, kTile);
  const int64_t top = blockIdx.x / tiles_across * kTile;
  const int64_t left = blockIdx.x % tiles_across * kTile;
#pragma unroll
  for (int step = 0; step < kTile; step += kRowsAtOnce) {
    const unsigned i = step + threadIdx.y;
    const bool inside = top + i < rows && left + threadIdx.x < columns;
    tile[i][threadIdx.x] = inside ? input[(top + i) * columns + left + threadIdx.x] : 0.0F;
  }
  __syncthreads();
#pragma unroll
  for (int step = 0; step < kTile; step += kRowsAtOnce) {
    const unsigned i = step + threadIdx.y;
    if (left + i < columns && top + threadIdx.x < output_stride) {
      output[(left + i) * output_stride + top + threadIdx.x] = tile[threadIdx.x][i];
    }
  }
}

}  // namespace

void transpose(const float* input, int64_t rows, int64_t columns, float* output, int64_t output_stride,
               cudaStream_t stream) {
  const int64_t tiles = epilogue::ceil_div(output_stride, kTile) * epilogue::ceil_div(columns, kTile);
  transpose_tiles<<<static_cast<unsigned>(tiles), dim3(kTile, kRowsAtOnce), 0, stream>>>(
      input, rows, columns, output, output_stride);
  check_launch("transpose");
}

}  // namespace fusebench::cuda
