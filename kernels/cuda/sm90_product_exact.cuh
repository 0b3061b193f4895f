// The streaming engine's slow path: 16 x 8 outputs at a time from the caller's tensors, in float64 on the
// tensor cores.
#pragma once

#include "kernels/cuda/sm90_product_state.cuh"

namespace fusebench::cuda::sm90::streaming {

// Each axis's place of a row's first tap, and its image. A row with no pixel gets places outside.
struct Window {
  int first[3];
  const float* image;

  __device__ Window(const Arguments& args, int pixel) {
    const ProductShape& shape = args.plan.shape;
    int rest = max(pixel, 0);
#pragma unroll
    for (int i = 2; i >= 0; --i) {
      first[i] = pixel < 0 ? shape.axes[i].size
                           : rest % shape.axes[i].out * shape.axes[i].stride - shape.axes[i].padding;
      rest /= shape.axes[i].out;
    }
    image = static_cast<const float*>(args.x) + rest * shape.x_batch_stride;
  }

  // Null in the padding.
  [[nodiscard]] __device__ const float* at(const ProductShape& shape, const int (&tap)[3]) const {
    const float* start = image;
    bool exists = true;
#pragma unroll
    for (int i = 0; i < 3; ++i) {
      const int place = first[i] + tap[i] * shape.axes[i].dilation;
      exists = exists && place >= 0 && place < shape.axes[i].size;
      start += place * shape.axes[i].x_stride;
    }
    return exists ? start : nullptr;
  }
};

// By a whole warp. A lane gives the pixels of its two rows, and gets its four sums as wgmma would leave them.
// Waiting for memory bounds it, so it keeps 3 x kDepth loads in flight.
template <int kDepth>
__device__ __forceinline__ void exact_cell(const Arguments& args, int upper_pixel, int lower_pixel,
                                           int first_channel, double (&sums)[4]) {
  const ProductShape& shape = args.plan.shape;
  const int lane = threadIdx.x % kWarp;
  const Window upper_window(args, upper_pixel), lower_window(args, lower_pixel);
  const float* filter = static_cast<const float*>(args.weight) +
                        min(first_channel + lane / 4, shape.out_channels - 1) * shape.weight_out_stride;
#pragma unroll 1
  for (int tap[3] = {}; tap[0] < shape.axes[0].kernel;) {
    const float* upper = upper_window.at(shape, tap);
    const float* lower = lower_window.at(shape, tap);
    const float* weight = filter;
#pragma unroll
    for (int i = 0; i < 3; ++i) weight += tap[i] * shape.axes[i].weight_stride;
#pragma unroll 1
    for (int first = 0; first < shape.in_channels; first += 4 * kDepth) {
      float values[kDepth][3];
#pragma unroll
      for (int i = 0; i < kDepth; ++i) {
        const int channel = first + 4 * i + lane % 4;
        const auto read = [&](const float* start, int64_t stride) {
          return start != nullptr && channel < shape.in_channels ? __ldg(start + channel * stride) : 0.0F;
        };
        values[i][0] = read(upper, shape.x_channel_stride);
        values[i][1] = read(lower, shape.x_channel_stride);
        values[i][2] = read(weight, shape.weight_in_stride);
      }
#pragma unroll
      for (const auto& three : values) multiply_doubles(sums, three[0], three[1], three[2]);
    }
    if (++tap[2] == shape.axes[2].kernel) tap[2] = 0, ++tap[1];
    if (tap[1] == shape.axes[1].kernel) tap[1] = 0, ++tap[0];
  }
}

}  // namespace fusebench::cuda::sm90::streaming
