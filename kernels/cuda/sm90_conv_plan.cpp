#include "kernels/cuda/sm90_conv_plan.h"

#include <algorithm>
#include <limits>

namespace fusebench::cuda::sm90 {
namespace {

using epilogue::ceil_div;
using epilogue::round_up;

constexpr int kSharedLimit = 227 * 1024;
// These bounds keep every index within an image in 32 bits, and the division by the pitch exact.
constexpr int64_t kMaxPlane = int64_t{1} << 22;
constexpr int64_t kMaxPitch = 272;
constexpr int64_t kMaxChannels = 1024;
constexpr int64_t kMaxKernel = 8;
constexpr int kMaxGroups = 32;
// With fewer tiles than about four for each multiprocessor, large tiles leave some idle.
constexpr double kEnoughTiles = 512;

bool is_supported(const ConvShape& s) {
  const auto within = [](int64_t size, int64_t least, int64_t most) { return size >= least && size <= most; };
  const int64_t least_kernel = s.transposed ? 2 : 1;
  return within(s.batch, 1, kMaxPlane) && within(s.in_channels, 1, kMaxChannels) &&
         within(s.out_channels, 1, kMaxChannels) && within(s.height * s.width, 1, kMaxPlane) &&
         within(s.out_height * s.out_width, 1, 4 * kMaxPlane) && s.out_height <= 32768 &&
         within(s.kernel_height, least_kernel, kMaxKernel) &&
         within(s.kernel_width, least_kernel, kMaxKernel) && within(s.pad_height, 0, kMaxKernel) &&
         within(s.pad_width, 0, kMaxKernel);
}

int64_t cells(const ConvShape& shape, int64_t outputs, int64_t padding) {
  return shape.transposed ? ceil_div(outputs + padding % 2, 2) : outputs;
}

// Rough time, in units of work. The weights of the terms come from timing tilings of the catalogue's shapes.
double cost(const ConvPlan& plan) {
  const double units = plan.resident_blocks * plan.tile_chunks;
  const double loading = plan.tile_positions * plan.in_channels / (2.5 * kBlockRows * kUnitPositions);
  const double short_stores = 1 + 8.0 / (plan.strip_width * (plan.transposed ? 2 : 1));
  const double tiles = static_cast<double>(plan.tiles) * plan.groups();
  return (units * short_stores + loading + 0.2) * (tiles + kEnoughTiles / 4);
}

}  // namespace

int shared_bytes(const ConvPlan& plan, Products products) {
  const int staging = consumer_warpgroups(products) * 4 * kStagingFloats * static_cast<int>(sizeof(float));
  return kControlBytes + staging + plan.resident_blocks * plan.block_bytes + plan.buffers * plan.tile_bytes;
}

std::optional<ConvPlan> plan_convolution(const ConvShape& shape, Products products, const Tiling& tiling) {
  if (!is_supported(shape)) return std::nullopt;
  const auto narrow = [](int64_t size) { return static_cast<int>(size); };
  const int stride = shape.transposed ? 2 : 1;
  ConvPlan plan{.transposed = shape.transposed,
                .in_channels = narrow(shape.in_channels),
                .height = narrow(shape.height),
                .width = narrow(shape.width),
                .out_channels = narrow(shape.out_channels),
                .out_height = narrow(shape.out_height),
                .out_width = narrow(shape.out_width),
                .kernel_height = narrow(shape.kernel_height),
                .kernel_width = narrow(shape.kernel_width),
                .pad_height = narrow(shape.pad_height),
                .pad_width = narrow(shape.pad_width),
                .taps_down = narrow(ceil_div(shape.kernel_height, stride)),
                .taps_across = narrow(ceil_div(shape.kernel_width, stride)),
                .padded_channels = narrow(round_up(shape.in_channels, 16)),
                .blocks = narrow(stride * ceil_div(shape.out_channels, kBlockRows / stride)),
                .resident_blocks = tiling.resident_blocks,
                .tile_chunks = tiling.tile_chunks};
  if (plan.blocks % plan.resident_blocks != 0 || plan.groups() > kMaxGroups) return std::nullopt;
  const int position_bytes = operand_parts(products) * plan.padded_channels * 2;
  plan.block_bytes =
      kBlockRows * (plan.taps_down * plan.taps_across * position_bytes + narrow(sizeof(RowInfo)));

  const int64_t columns = cells(shape, shape.out_width, shape.pad_width);
  plan.strip_width = narrow(ceil_div(columns, tiling.strips));
  plan.strips = narrow(ceil_div(columns, plan.strip_width));
  // The reciprocal of 1 would not fit.
  plan.pitch = std::max(2, plan.strip_width + plan.taps_across - 1);
  if (plan.pitch > kMaxPitch) return std::nullopt;
  plan.pitch_reciprocal = static_cast<uint32_t>(ceil_div(int64_t{1} << 32, plan.pitch));
  plan.strip_positions =
      narrow((cells(shape, shape.out_height, shape.pad_height) - 1) * plan.pitch + plan.strip_width);
  plan.unit_stride = kUnitPositions - (tiling.overlap ? kSectorBytes / element_bytes(products) / stride : 0);
  const int computed = plan.tile_chunks * plan.unit_stride;
  plan.tiles_per_strip = narrow(ceil_div(plan.strip_positions, computed));
  const int64_t tiles = shape.batch * plan.strips * plan.tiles_per_strip;
  if (tiles > std::numeric_limits<int>::max() / 2) return std::nullopt;
  plan.tiles = narrow(tiles);
  plan.tile_positions = computed - plan.unit_stride + kUnitPositions + (plan.taps_down - 1) * plan.pitch + plan.taps_across - 1;
  plan.tile_bytes = plan.tile_positions * position_bytes;

  plan.buffers = std::min(kMaxBuffers, (kSharedLimit - shared_bytes(plan, products)) / plan.tile_bytes);
  // A consumer that skipped a whole lap of the ring could mistake one phase of a barrier for another.
  const int units_per_lap = plan.buffers * plan.resident_blocks * plan.tile_chunks;
  if (plan.buffers < 2 || units_per_lap < consumer_warpgroups(products)) return std::nullopt;
  return plan;
}

std::optional<ConvPlan> plan_convolution(const ConvShape& shape, Products products) {
  const int64_t columns = cells(shape, shape.out_width, shape.pad_width);
  std::optional<ConvPlan> best;
  for (const int resident_blocks : {1, 2, 4, 8}) {
    for (const int tile_chunks : {1, 2, 3, 4, 6}) {
      for (const int widest : {264, 132, 88, 66, 52, 44, 33, 22, 16}) {
        const auto strips = static_cast<int>(ceil_div(columns, widest));
        const auto plan = plan_convolution(shape, products, {resident_blocks, tile_chunks, strips});
        if (plan && (!best || cost(*plan) < cost(*best))) best = plan;
      }
    }
  }
  return best;
}

}  // namespace fusebench::cuda::sm90
