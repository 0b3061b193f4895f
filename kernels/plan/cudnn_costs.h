// Rough times of cuDNN's convolutions on an H100, for channels-last tensors of 16 bits. A bias and a ReLU add
// nothing to them.
#pragma once

#include <algorithm>

#include "kernels/plan/product_costs.h"

namespace fusebench::plan {

// In microseconds unless the name says otherwise. `fit_costs time-cudnn | fit_costs fit-cudnn` prints them.
struct CudnnCosts {
  double start = 8.71;
  double tile = 0.456;
  double step = 0.156;      // the least that 128 rows and 32 channels of a tap take
  double column = 0.00133;  // of such a step
  double memory_bytes_per_us = 2.78e6;
};

// With a stride, a single tap goes to a kernel that is ten times as slow.
inline bool has_cudnn_costs(const cuda::sm90::ProductShape& shape, cuda::sm90::Products products) {
  const auto& [depth, height, width] = shape.axes;
  const bool skips_pixels =
      shape.taps() == 1 && (height.stride * width.stride > 1 || width.x_stride != shape.in_channels ||
                            height.x_stride != width.x_stride * width.size);
  return element_bytes(products) == 2 && !shape.planar_output && shape.x_channel_stride == 1 &&
         shape.in_channels % 16 == 0 && shape.out_channels % 8 == 0 && depth.size == 1 && width.size > 1 &&
         height.spread * width.spread * height.dilation * width.dilation == 1 && !skips_pixels;
}

inline double cudnn_us(const cuda::sm90::ProductShape& shape, int multiprocessors,
                       const CudnnCosts& costs = {}) {
  using epilogue::ceil_div;
  const int64_t across = ceil_div(shape.out_channels, 128);
  const double columns = shape.out_channels <= 64 ? 64 : 128;
  const auto steps = static_cast<double>(shape.taps() * ceil_div(shape.in_channels, 32));
  const double tile = costs.tile + steps * overlapped(costs.step, columns * costs.column);
  const auto tiles = static_cast<double>(ceil_div(int64_t{shape.batch} * shape.out_pixels(), 128) * across);
  // For few outputs it takes smaller tiles.
  const double waves = std::max(tiles / multiprocessors, 0.5);
  const LayerBytes bytes(shape, cuda::sm90::Products::BFloat16);
  return costs.start +
         overlapped(waves * tile, (bytes.x + bytes.weights + bytes.output) / costs.memory_bytes_per_us);
}

}  // namespace fusebench::plan
