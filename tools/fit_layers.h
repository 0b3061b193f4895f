// The layers on which the costs of the streaming and direct engines, and of cuDNN, are fitted.
#pragma once

#include <random>
#include <vector>

#include "kernels/plan/product_costs.h"

namespace fusebench::plan {

struct FitLayer {
  int batch, in_channels, out_channels;
  int size = 1, kernel = 1, stride = 1, padding = 0;  // Of a square image; 1 for a linear layer.
  int depth = 1;
};

inline cuda::sm90::ProductShape shape_of(const FitLayer& layer, bool is_planar) {
  cuda::sm90::ProductShape shape{layer.batch, layer.in_channels, layer.out_channels};
  int64_t x_stride = is_planar ? 1 : layer.in_channels;
  int64_t weight_stride = x_stride;
  for (int i = 2; i >= (layer.depth > 1 ? 0 : 1); --i) {
    const int size = i == 0 ? layer.depth : layer.size;
    const int out = (size + 2 * layer.padding - layer.kernel) / layer.stride + 1;
    shape.axes[i] = {size, out, layer.kernel, layer.stride, layer.padding, 1, x_stride, weight_stride};
    x_stride *= size, weight_stride *= layer.kernel;
  }
  shape.x_channel_stride = is_planar ? x_stride : 1;
  shape.weight_in_stride = is_planar ? weight_stride : 1;
  shape.x_batch_stride = int64_t{layer.in_channels} * shape.in_pixels();
  shape.weight_out_stride = int64_t{layer.in_channels} * shape.taps();
  shape.planar_output = is_planar;
  return shape;
}

inline epilogue::Op last_stage(bool is_slow) { return is_slow ? epilogue::Op::Gelu : epilogue::Op::Relu; }

// Linear layers end in GELU, as do planar convolutions with no padding, and the others in ReLU.
inline std::vector<ProductProblem> fit_problems() {
  const std::vector<FitLayer> layers{{256, 1024, 1024},
                                     {16384, 768, 3072},
                                     {12608, 1024, 4096},
                                     {16, 4096, 14336},
                                     {65536, 512, 256},
                                     {16384, 3072, 768},
                                     {16384, 768, 768},
                                     {16, 14336, 4096},
                                     {1024, 8192, 8192},
                                     {128, 4096, 4096},
                                     {2048, 1024, 1024},
                                     {512, 16384, 512},
                                     {512, 2048, 1000},
                                     {4096, 1280, 3840},
                                     {200000, 128, 512},
                                     {100000, 512, 64},
                                     {64, 8192, 8192},
                                     {32, 512, 512},
                                     {8192, 4096, 14336},
                                     {128, 128, 128, 28, 3, 1, 1},
                                     {128, 3, 64, 224, 7, 2, 3},
                                     {128, 64, 64, 56, 3, 1, 1},
                                     {128, 256, 256, 14, 3, 1, 1},
                                     {128, 256, 64, 56, 1, 1, 0},
                                     {32, 64, 64, 224, 3, 1, 1},
                                     {16, 320, 320, 64, 3, 1, 1},
                                     {128, 64, 256, 56, 1, 1, 0},
                                     {128, 256, 1024, 14, 1, 1, 0},
                                     {128, 1024, 256, 14, 1, 1, 0},
                                     {128, 512, 512, 7, 3, 1, 1},
                                     {128, 128, 128, 56, 3, 2, 1},
                                     {128, 8, 64, 128, 3, 1, 0},
                                     {32, 64, 128, 128, 3, 1, 0},
                                     {64, 32, 32, 112, 3, 1, 1},
                                     {16, 32, 64, 32, 3, 1, 1, 16},
                                     {1, 128, 128, 28, 3, 1, 1},
                                     {8, 64, 64, 513, 4, 2, 1},
                                     {8, 256, 256, 14, 3, 1, 1},
                                     {128, 512, 128, 28, 1, 1, 0},
                                     {64, 96, 256, 27, 5, 1, 2},
                                     {2, 640, 640, 32, 3, 1, 1},
                                     {64, 16, 32, 64, 3, 2, 1},
                                     {32, 3, 64, 224, 3, 1, 1},
                                     {16, 64, 64, 28, 3, 1, 1},
                                     {32, 48, 192, 60, 3, 1, 1},
                                     {32, 32, 64, 200, 3, 2, 1},
                                     {32, 24, 96, 160, 3, 2, 1},
                                     {64, 256, 256, 28, 3, 2, 1},
                                     {64, 3, 48, 256, 3, 2, 1},
                                     {64, 768, 768},
                                     {384, 512, 2048},
                                     {50000, 192, 768},
                                     {64, 96, 96, 56, 3, 1, 1},
                                     {128, 192, 96, 14, 5, 1, 2},
                                     {32, 320, 80, 56, 3, 1, 1},
                                     {128, 256, 64, 56, 3, 2, 1},
                                     {4, 256, 256, 28, 3, 2, 1},
                                     {32, 256, 256, 14, 1, 1, 0},
                                     {16, 32, 128, 160, 5, 1, 2},
                                     {64, 1024, 256}};
  std::vector<ProductProblem> problems;
  using cuda::sm90::Products;
  for (const FitLayer& layer : layers) {
    for (const Products products : {Products::BFloat16, Products::Tf32, Products::Split}) {
      problems.push_back({shape_of(layer, false), products, layer.size == 1});
      if (layer.size > 1) problems.push_back({shape_of(layer, true), products, layer.padding == 0});
    }
  }
  return problems;
}

// Channels-last, and ending in ReLU. cuDNN's times jump with its choice of a kernel, so they are many, and
// drawn.
inline std::vector<FitLayer> cudnn_layers() {
  std::mt19937 random(1);
  const auto one_of = [&](const std::vector<int>& values) { return values[random() % values.size()]; };
  std::vector<FitLayer> layers;
  while (layers.size() < 300) {
    FitLayer layer{
        one_of({1, 4, 16, 32, 64, 128, 128, 256}),
        one_of({16, 32, 48, 64, 64, 96, 128, 128, 160, 192, 256, 256, 320, 384, 512, 512, 768, 1024, 2048})};
    layer.out_channels = std::max(32, layer.in_channels * one_of({1, 2, 4, 4, 4, 8, 16}) / 32 * 8);
    layer.size = one_of({7, 14, 14, 20, 28, 28, 40, 56, 64, 112, 160, 224});
    layer.kernel = one_of({1, 1, 3, 3, 3, 3, 5});
    layer.stride = layer.kernel == 1 ? 1 : one_of({1, 1, 1, 2});
    layer.padding = layer.kernel / 2;
    const cuda::sm90::ProductShape shape = shape_of(layer, false);
    const LayerBytes bytes(shape, cuda::sm90::Products::BFloat16);
    const double multiply_adds = bytes.output / 2 * layer.in_channels * shape.taps();
    if (multiply_adds >= 3e8 && multiply_adds <= 2e11 && bytes.x + bytes.output <= 8e8 &&
        layer.out_channels <= 2048 && layer.in_channels * layer.size <= 20000)
      layers.push_back(layer);
  }
  return layers;
}

// Planar, and ending in ReLU.
inline std::vector<FitLayer> thin_layers() {
  return {{64, 3, 32, 299, 3, 2, 1},   {32, 3, 64, 224, 3, 1, 1},  {128, 3, 32, 224, 3, 2, 1},
          {16, 3, 16, 640, 3, 2, 1},   {256, 3, 64, 32, 3, 1, 1},  {256, 3, 16, 32, 3, 1, 1},
          {1, 3, 64, 224, 3, 1, 1},    {8, 3, 32, 224, 3, 2, 1},   {512, 1, 32, 28, 3, 1, 1},
          {512, 1, 20, 28, 5, 1, 2},   {16, 1, 64, 512, 3, 1, 1},  {64, 1, 64, 128, 7, 2, 3},
          {8, 4, 320, 64, 3, 1, 1},    {64, 4, 64, 128, 4, 2, 2},  {64, 3, 96, 224, 4, 4, 2},
          {64, 7, 32, 128, 3, 1, 1},   {64, 6, 128, 128, 3, 1, 1}, {64, 16, 96, 112, 1, 1, 0},
          {64, 32, 16, 112, 1, 1, 0},  {128, 64, 64, 56, 1, 1, 0}, {128, 64, 256, 56, 1, 1, 0},
          {128, 24, 144, 56, 1, 1, 0}, {32, 3, 3, 256, 3, 1, 1},   {32, 2, 8, 256, 5, 1, 2},
          {2, 3, 8, 32, 3, 1, 1}};
}

}  // namespace fusebench::plan
