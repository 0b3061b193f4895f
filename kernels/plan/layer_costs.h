// Rough times on an H100, in microseconds, of the split GEMM and of the library with its pass. To time them:
//
//   bench_all --shapes=layers --precision=fp32,tf32,bf16
//   bench_all --benchmark_filter=^linear_relu_divide/ --set=batch=1,16,128,1024
#pragma once

#include <algorithm>

#include "kernels/plan/cudnn_costs.h"
#include "kernels/plan/engines.h"

namespace fusebench::plan {

constexpr double kMemoryBytesPerUs = 2.6e6;

// Its tiles are large and do not share the sum, so it loses where they are too few to fill the GPU. Of
// instructions, only those count that a sink adds to the tail's.
inline double split_gemm_us(const cuda::sm90::ProductShape& shape, int multiprocessors,
                            const TailWork& sink = {0}) {
  using epilogue::ceil_div;
  constexpr double kStartUs = 10;
  constexpr double kStepUs = 1.1;  // for 64 of the sum
  constexpr double kEpilogueSteps = 4, kStoringSteps = 0.5, kInstructionSteps = 0.08;
  constexpr double kCopiedElementsPerUs = 3e5;
  const auto waves = static_cast<double>(
      ceil_div(ceil_div(shape.batch, 128) * ceil_div(shape.out_channels, 256), multiprocessors / 2));
  const double depth = shape.in_channels;
  const double copied_rows = shape.batch * (has_aligned_channels_in_x(shape, 4) ? 1.0 : 2.0) +
                             (has_aligned_channels_in_weights(shape, 4) ? 0 : shape.out_channels);
  const double epilogue =
      kEpilogueSteps + kStoringSteps * sink.written_share + kInstructionSteps * sink.instructions;
  return kStartUs + depth * copied_rows / kCopiedElementsPerUs +
         overlapped(kStepUs * waves * (depth / 64 + epilogue),
                    4 * depth * shape.out_channels / kMemoryBytesPerUs);
}

inline double library_fp32_gemm_us(const cuda::sm90::ProductShape& shape) {
  constexpr double kMultiplyAddsPerUs = 25e6;
  // Only for a handful of rows does it read the weights at the speed of memory.
  constexpr double kStreamingRows = 4;
  constexpr double kStreamedWeightsPerUs = 6e5;
  constexpr double kTiledWeightsPerUs = 4e5;
  constexpr double kRowsThatDoubleIt = 100;
  const double batch = shape.batch;
  const double per_weight =
      batch <= kStreamingRows
          ? 1 / kStreamedWeightsPerUs
          : std::max(batch / kMultiplyAddsPerUs, (1 + batch / kRowsThatDoubleIt) / kTiledWeightsPerUs);
  return per_weight * shape.out_channels * shape.in_channels;
}

inline double library_product_us(const LayerStep& step, const LayerBytes& bytes) {
  using cuda::sm90::Products;
  constexpr double kFp32MultiplyAddsPerUs = 30e6;  // of a convolution, which may use Winograd's algorithm
  constexpr double kTensorBytesPerUs = 7.6e8;      // multiply-adds times the size of an element
  constexpr int kLeastConvolutionChannels = 32;    // it takes as long for fewer
  constexpr double kTransposeUs = 3;
  const cuda::sm90::ProductShape& shape = *step.product;
  if (step.is_linear && step.products == Products::Split) return library_fp32_gemm_us(shape);
  const auto& [z, y, x] = shape.axes;
  const double taps = static_cast<double>(shape.taps()) / (z.spread * y.spread * x.spread);
  const double outputs = bytes.output / element_bytes(step.products);
  const double moved = bytes.x + bytes.weights + bytes.output;
  if (step.products == Products::Split)
    return overlapped(outputs * taps * shape.in_channels / kFp32MultiplyAddsPerUs, moved / kMemoryBytesPerUs);
  const int channels =
      step.is_linear ? shape.in_channels : std::max(shape.in_channels, kLeastConvolutionChannels);
  // cuDNN turns its tensors channels-last, and the result back.
  const bool transposes = shape.planar_output && shape.taps() > 1;
  return overlapped(bytes.output * taps * channels / kTensorBytesPerUs, moved / kMemoryBytesPerUs) +
         (transposes ? 3 * kTransposeUs + 2 * moved / kMemoryBytesPerUs : 0);
}

// For a step that has a product's shape.
inline double library_us(const LayerStep& step, int multiprocessors) {
  constexpr double kStartUs = 8;
  constexpr double kPassStartUs = 4;
  // Where the two seem level, the engine's tail is the surer gain. Without one the library gets the doubt.
  constexpr double kDoubt = 1.15;
  const LayerBytes bytes(*step.product, step.products);
  const double product = has_cudnn_costs(*step.product, step.products)
                             ? cudnn_us(*step.product, multiprocessors)
                             : kStartUs + library_product_us(step, bytes);
  return step.saves_a_pass ? kDoubt * product + kPassStartUs + 2 * bytes.output / kMemoryBytesPerUs
                           : product / kDoubt;
}

}  // namespace fusebench::plan
