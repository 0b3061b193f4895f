#include "kernels/cuda/sm90_conv_plan.h"

#include <algorithm>
#include <limits>

namespace fusebench::cuda::sm90 {
namespace {

using epilogue::ceil_div;
using epilogue::round_up;

// Beyond this, what is left for L1 halves, and with it the number of loads that can be in flight.
constexpr int kRoomySharedLimit = 195 * 1024;
// These bounds keep every index within an image in 32 bits, and the division by the pitch exact.
constexpr int64_t kMaxPlane = int64_t{1} << 22;
constexpr int64_t kMaxPitch = 272;
constexpr int64_t kMaxChannels = 1024;
constexpr int64_t kMaxKernel = 8;
constexpr int kMaxGroups = 32;
constexpr int kMultiprocessors = 132;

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

// Rough time, in units of work. The weights were fitted to timed tilings of the catalogue's shapes on an
// H100.
double cost(const ConvPlan& plan, Products products) {
  const double units = plan.units();
  // Eight producer warps share the loads.
  const int64_t loads = ceil_div(plan.tile_positions, 32) * plan.slices;
  const double crowding =
      shared_bytes(plan, products) > kRoomySharedLimit ? 0.02 * std::min(plan.in_channels, 32) / 32 : 0;
  const double loading =
      0.3 * static_cast<double>(ceil_div(loads, 8)) + crowding * static_cast<double>(loads);
  // Each cut between strips leaves partly written sectors.
  const double cuts_per_unit = static_cast<double>(kUnitPositions) *
                               (plan.strips - (plan.transposed ? 0 : 1)) / (plan.strips * plan.pitch);
  const int64_t rounds = ceil_div(plan.tiles, kMultiprocessors / plan.groups());
  // The first tile's loading and the last one's units overlap with nothing.
  return (units * (1 + 0.3 * cuts_per_unit) + loading + 0.01) * (static_cast<double>(rounds) + 0.5);
}

}  // namespace

// Only split products can lose: with many channels their tiles get narrow, and a small problem with few is
// over before the engine has started.
bool convolution_pays(const ConvShape& shape, Products products) {
  if (products != Products::Split) return true;
  const int64_t outputs = shape.batch * shape.out_channels * shape.out_height * shape.out_width;
  return shape.in_channels <= 64 && (shape.transposed || shape.in_channels > 8 || outputs > 2'000'000);
}

// Fitted to the `fused` times of `bench_all --shapes=layers` and of the catalogue, on an H100.
double convolution_us(const ConvPlan& plan, Products products) {
  constexpr double kStartUs = 8;
  const bool splits = products == Products::Split;
  const double unit_us = splits ? 1.9 : products == Products::Tf32 ? 1.4 : 1.0;
  const double step_us = splits ? 0.055 : 0.015;  // more, for each 16 of the sum
  const int steps = plan.taps_down * plan.taps_across * plan.padded_channels / 16;
  return kStartUs + cost(plan, products) * (unit_us + step_us * steps);
}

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
  plan.slices = narrow(ceil_div(plan.padded_channels, kLoadChannels));
  plan.slices_reciprocal = narrow(ceil_div(1 << 16, plan.slices));
  const int position_bytes = operand_parts(products) * plan.padded_channels * 2;
  plan.block_bytes =
      kBlockRows * (plan.taps_down * plan.taps_across * position_bytes + narrow(sizeof(RowInfo)));

  const int64_t columns = cells(shape, shape.out_width, shape.pad_width);
  const int sector_cells = kSector / stride;
  // A pixel may lie in two strips, but not in three.
  const bool overlapping =
      tiling.strips_overlap && tiling.strips > 1 && columns > int64_t{2} * sector_cells * tiling.strips;
  const int shared_columns = overlapping ? sector_cells : 0;
  plan.strip_stride = narrow(ceil_div(columns - shared_columns, tiling.strips));
  plan.strip_width = plan.strip_stride + shared_columns;
  plan.strips = narrow(ceil_div(columns - shared_columns, plan.strip_stride));
  // The reciprocal of 1 would not fit.
  plan.pitch = std::max(2, plan.strip_width + plan.taps_across - 1);
  if (plan.pitch > kMaxPitch) return std::nullopt;
  plan.pitch_reciprocal = static_cast<uint32_t>(ceil_div(int64_t{1} << 32, plan.pitch));
  plan.strip_positions =
      narrow((cells(shape, shape.out_height, shape.pad_height) - 1) * plan.pitch + plan.strip_width);
  plan.unit_stride = kUnitPositions - (tiling.units_overlap ? sector_cells : 0);
  const auto tile_positions = [&] {
    return (plan.tile_chunks - 1) * plan.unit_stride + kUnitPositions + (plan.taps_down - 1) * plan.pitch +
           plan.taps_across - 1;
  };
  // Positions are loaded 32 at a time, so one or two too many would cost a whole load.
  if (const int excess = tile_positions() % 32; tiling.units_overlap && plan.tile_chunks > 1 && excess <= 2)
    plan.unit_stride -= excess;
  const int computed = plan.tile_chunks * plan.unit_stride;
  plan.tiles_per_strip = narrow(ceil_div(plan.strip_positions, computed));
  const int64_t tiles = shape.batch * plan.strips * plan.tiles_per_strip;
  if (tiles > std::numeric_limits<int>::max() / 2) return std::nullopt;
  plan.tiles = narrow(tiles);
  plan.tile_positions = tile_positions();
  plan.tile_bytes = plan.tile_positions * position_bytes;

  // A consumer that skipped a whole lap of the ring could mistake one phase of a barrier for another.
  const int least_buffers = std::max(2, narrow(ceil_div(consumer_warpgroups(products), plan.units())));
  plan.buffers = std::clamp((kRoomySharedLimit - shared_bytes(plan, products)) / plan.tile_bytes,
                            least_buffers, kMaxBuffers);
  if (shared_bytes(plan, products) > kHopperSharedBytes) return std::nullopt;
  return plan;
}

std::optional<ConvPlan> plan_convolution(const ConvShape& shape, Products products) {
  const int64_t columns = cells(shape, shape.out_width, shape.pad_width);
  // Overlap costs up to an eighth more work, which pays only where partly written sectors are the bound.
  const bool overlap = products == Products::Tf32 && shape.in_channels > 16;
  std::optional<ConvPlan> best;
  double least = 0;
  for (int64_t strips = ceil_div(columns, 264), tried = 0; tried < 5; strips *= 2, ++tried) {
    for (const int resident_blocks : {1, 2, 4}) {
      for (const int tile_chunks : {1, 2, 3, 4}) {
        const auto plan = plan_convolution(
            shape, products,
            {resident_blocks, tile_chunks, static_cast<int>(strips), overlap, overlap && shape.transposed});
        if (!plan) continue;
        const double time = cost(*plan, products);
        if (!best || time < least) best = plan, least = time;
      }
    }
    // Narrower strips are a last resort.
    if (columns / strips < (best ? 100 : 30)) break;
  }
  return best;
}

}  // namespace fusebench::cuda::sm90
