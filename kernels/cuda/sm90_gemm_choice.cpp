// Times are rough, in microseconds on an H100. The engines' tiles are large and do not share K, so they lose
// where the tiles are too few to fill the GPU.
#include "kernels/cuda/sm90_gemm_choice.h"

#include <algorithm>

#include "kernels/epilogue/pass.h"

namespace fusebench::cuda::sm90 {
namespace {

using epilogue::ceil_div;

// The copy engine's coordinates are 32 bits wide.
constexpr int64_t kMaxSize = int64_t{1} << 29;

double waves(const GemmShape& shape, int64_t tile_samples, int multiprocessors) {
  const int64_t tiles = ceil_div(shape.batch, tile_samples) * ceil_div(shape.features, 256);
  return static_cast<double>(ceil_div(tiles, multiprocessors / 2));
}

bool split_pays(const GemmShape& shape, int multiprocessors) {
  // With few terms FP32's own error is below that of splitting.
  if (shape.depth < 256) return false;
  const auto batch = static_cast<double>(shape.batch);
  const auto features = static_cast<double>(shape.features);
  const auto depth = static_cast<double>(shape.depth);
  const double copied = depth * (batch * (shape.x_aligned ? 1 : 2) + (shape.weight_aligned ? 0 : features));
  const double engine = 10 + 1.3 * waves(shape, 128, multiprocessors) * (depth / 64 + 3) + copied / 2e5;
  // Only for a handful of rows does the library read the weights at the speed of memory.
  const double per_weight = shape.batch <= 4 ? 1 / 6e5 : std::max(batch / 25e6, (1 + batch / 100) / 4e5);
  const double library = 5 + features * depth * per_weight;
  return engine < library;
}

// The library is as fast at the product itself, so all there is to win is the pass.
bool direct_pays(const GemmShape& shape, int element_size, int multiprocessors) {
  if (!shape.x_aligned || !shape.weight_aligned || shape.features % 2 != 0) return false;
  const auto outputs = static_cast<double>(shape.batch) * static_cast<double>(shape.features);
  const double steps = static_cast<double>(shape.depth * element_size) / 128;
  const double engine = waves(shape, 256, multiprocessors) * (0.65 * steps + 2 * element_size);
  const double library = 2.5 + outputs * (0.65 * steps / (128 * 256 * multiprocessors) + element_size / 1e6);
  return engine < library;
}

}  // namespace

bool gemm_pays(const GemmShape& shape, Products products, int multiprocessors) {
  if (std::max({shape.batch, shape.features, shape.depth}) > kMaxSize) return false;
  return products == Products::Split ? split_pays(shape, multiprocessors)
                                     : direct_pays(shape, element_bytes(products), multiprocessors);
}

}  // namespace fusebench::cuda::sm90
