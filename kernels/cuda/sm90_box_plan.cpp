#include "kernels/cuda/sm90_box_plan.h"

#include <algorithm>
#include <limits>

namespace fusebench::cuda::sm90 {
namespace {

using epilogue::ceil_div;

constexpr int kMultiprocessorSharedBytes = 228 * 1024;
constexpr int kReservedSharedBytes = 1024;  // by the driver, for each block
constexpr int kLeastRingStages = 4;
constexpr int kMostHalo = 32;
constexpr int64_t kMostOffset = std::numeric_limits<int>::max();

struct Tap {
  int place;   // in the input, from the cell's own; later the slot
  int weight;  // its offset in a filter
};

std::vector<Tap> taps_of(const Axis& axis, int phase) {
  std::vector<Tap> taps;
  for (int tap = 0; tap < axis.kernel; ++tap) {
    const int place = phase - axis.padding + tap * axis.dilation;
    if (place % axis.spread == 0)
      taps.push_back({place / axis.spread, static_cast<int>(tap * axis.weight_stride)});
  }
  return taps;
}

bool has_small_offsets(const ProductShape& shape) {
  int64_t x = (shape.in_channels + 32) * shape.x_channel_stride;
  int64_t filter = 0;
  for (const Axis& axis : shape.axes)
    x += axis.size * axis.x_stride, filter += axis.kernel * std::abs(axis.weight_stride);
  return std::max({x, filter, int64_t{shape.out_channels} * shape.out_pixels()}) <= kMostOffset;
}

// Fills in the axis's side and geometry. `room` is for phases, and is used up.
bool describe_axis(BoxPlan& plan, int index, int& room) {
  const Axis& axis = plan.shape.axes[index];
  if (axis.stride > 2 || axis.spread > 2 || axis.kernel > kMostBoxTaps) return false;
  int lowest = std::numeric_limits<int>::max();
  int highest = std::numeric_limits<int>::min();
  for (int phase = 0; phase < axis.spread; ++phase) {
    const std::vector<Tap> taps = taps_of(axis, phase);
    if (taps.empty()) return false;
    lowest = std::min(lowest, taps.front().place), highest = std::max(highest, taps.back().place);
  }
  BoxSide& side = plan.sides.at(index);
  side = {.halo = (highest - lowest) / axis.stride,
          .stride = axis.stride,
          .spread = axis.spread,
          .phases = room >= axis.spread ? axis.spread : 1};
  room /= side.phases;
  plan.geometry.axes[index] = {axis.size, axis.out, lowest, static_cast<int>(axis.x_stride)};
  return side.halo <= kMostHalo;
}

// Those of one phase, in the order of their slots.
std::vector<Tap> slots_of(const BoxPlan& plan, const std::array<int, 3>& phase) {
  const auto& [z, y, x] = plan.sides;
  const int slice = (y.cells + y.halo) * plan.line_slots();
  const std::array pitches{slice, plan.line_slots(), 1};
  int remainder_pitch = (z.cells + z.halo) * slice;
  std::vector<Tap> all{{}};
  for (int a = 0; a < 3; ++a) {
    const int stride = plan.sides.at(a).stride;
    std::vector<Tap> longer;
    for (const Tap& tap : taps_of(plan.shape.axes[a], phase.at(a))) {
      const int place = tap.place - plan.geometry.axes[a].lowest_tap;
      const int slot = place / stride * pitches.at(a) + place % stride * remainder_pitch;
      for (const Tap& outer : all) longer.push_back({outer.place + slot, outer.weight + tap.weight});
    }
    all = longer;
    remainder_pitch *= stride;
  }
  std::ranges::sort(all, {}, &Tap::place);
  return all;
}

// By pass, and within one by phase.
bool list_taps(BoxPlan& plan) {
  const auto& [z, y, x] = plan.sides;
  const int phases = plan.phases();
  const size_t together = plan.planes == 1 ? 2 : 1;
  for (int index = 0; index < z.spread * y.spread * x.spread; ++index) {
    const int pass = index / phases;
    const int phase = index % phases;
    const std::vector<Tap> taps =
        slots_of(plan, {pass / y.passes() + phase / x.phases / y.phases,
                        pass % y.passes() + phase / x.phases % y.phases, phase % x.phases});
    for (size_t i = 0; i < taps.size(); i += together) {
      if (plan.tap_weights.size() == kMostBoxTaps) return false;
      const Tap& second = taps[std::min(i + together, taps.size()) - 1];
      const auto distance =
          static_cast<uint32_t>(plan.planes == 1 ? second.place - taps[i].place : plan.slots);
      plan.geometry.taps[plan.tap_weights.size()] = taps[i].place + (distance << 16U);
      plan.tap_weights.push_back({taps[i].weight, second.weight});
    }
    plan.geometry.first_tap[index + 1] = static_cast<int>(plan.tap_weights.size());
  }
  return true;
}

}  // namespace

int BoxPlan::shared_bytes() const {
  const int area = std::max(16 * planes * slots, 4 * tiling.columns * (positions() + kStagingPadding));
  return kBoxControlBytes + 4 * (1 + kMostReads) * tiling.columns + area +
         geometry.resident_stages * stage_bytes();
}

Stores BoxPlan::stores_for(int element_bytes) const {
  constexpr int kLeastRun = 128;  // Shorter ones would leave too many lanes idle.
  const int sector = kSectorBytes / element_bytes;
  const int width = shape.axes[2].out;
  if (width % sector == 0 || width < 2 * sector) return Stores::ByPosition;
  if (has_whole_lines() && sides[1].passes() == 1 && sides[1].extent() > 1 &&
      sides[1].extent() * sides[2].extent() >= kLeastRun)
    return Stores::Slices;
  return sides[2].extent() >= (has_whole_lines() ? kLeastRun / 2 : kLeastRun) ? Stores::Lines
                                                                              : Stores::ByPosition;
}

std::optional<BoxPlan> plan_box(const ProductShape& shape, Products products, const BoxTiling& tiling) {
  constexpr int kMostChannels = 1024;
  if (products == Products::Split || std::max(shape.in_channels, shape.out_channels) > kMostChannels ||
      shape.taps() > 2 * kMostBoxTaps || !has_small_offsets(shape))
    return {};
  BoxPlan plan{.shape = shape, .products = products, .tiling = tiling};
  int blocks = 2 * kBoxValues / tiling.columns;
  for (int a = 2; a >= 0; --a) {
    if (!describe_axis(plan, a, blocks)) return {};
  }
  auto& [z, y, x] = plan.sides;
  x.cells = tiling.width, y.cells = tiling.height;
  z.cells = 64 * blocks * tiling.warpgroups / (tiling.height * tiling.width);
  if (x.passes() > 1 || z.cells == 0 || x.cells < 8 || y.cells * x.cells < 64) return {};

  const auto planes = static_cast<int>(ceil_div(shape.in_channels, 16 / element_bytes(products)));
  const int steps = (planes + 1) / 2;
  plan.planes = planes == 1 ? 1 : 2 * steps;
  plan.steps = steps % 4 == 0 ? 4 : (steps % 3 == 0 ? 3 : 2 - steps % 2);
  plan.slots = z.stride * y.stride * x.stride * (z.cells + z.halo) * (y.cells + y.halo) * plan.line_slots();
  if (int64_t{16} * plan.slots * plan.planes > kHopperSharedBytes || !list_taps(plan)) return {};

  BoxGeometry& geometry = plan.geometry;
  double boxes = shape.batch;
  for (int a = 0; a < 3; ++a) {
    const BoxSide& side = plan.sides.at(a);
    geometry.axes[a].boxes =
        Divisor(static_cast<int>(ceil_div(shape.axes[a].out, int64_t{side.cells} * side.spread)));
    boxes *= geometry.axes[a].boxes.value;
  }
  if (2 * boxes > kMostOffset) return {};
  geometry.boxes = static_cast<int>(boxes);
  geometry.x_image_stride = shape.x_batch_stride;
  geometry.x_channel_stride = static_cast<int>(shape.x_channel_stride);
  geometry.in_channels = shape.in_channels, geometry.out_channels = shape.out_channels;
  geometry.column_tiles = static_cast<int>(ceil_div(shape.out_channels, tiling.columns));
  geometry.stages = geometry.column_tiles * static_cast<int>(plan.tap_weights.size()) * plan.chunks();

  const int room =
      kMultiprocessorSharedBytes / tiling.blocks_in_an_sm - kReservedSharedBytes - plan.shared_bytes();
  const int fitting = room / plan.stage_bytes();
  geometry.resident_stages = fitting >= geometry.stages ? geometry.stages : std::min(fitting, kMostBoxStages);
  if (plan.streams() && fitting < kLeastRingStages) return {};
  return plan;
}

}  // namespace fusebench::cuda::sm90
