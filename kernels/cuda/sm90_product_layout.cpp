#include "kernels/cuda/sm90_product_layout.h"

#include <algorithm>

namespace fusebench::cuda::sm90 {
namespace {

using epilogue::ceil_div;
using epilogue::round_up;

constexpr int64_t kMostCount = int64_t{1} << 30;  // TMA's coordinates, and ours, are 32 bits wide.
constexpr int kMostSharedRows = 32;
constexpr int kMostFoldedChannels = 48;

int narrow(int64_t count) { return static_cast<int>(count); }

bool is_aligned(int64_t stride, int element_bytes) { return stride > 0 && stride * element_bytes % 16 == 0; }

bool is_pointwise(const Axis& axis) {
  return axis.kernel == 1 && axis.stride == 1 && axis.padding == 0 && axis.out == axis.size;
}

// Whether `stride` steps through each axis that is longer than 1 in turn, from the innermost.
bool is_dense(const ProductShape& shape, int Axis::*count, int64_t Axis::*stride, int64_t& next) {
  for (int i = 2; i >= 0; --i) {
    const Axis& axis = shape.axes[i];
    if (axis.*count > 1 && axis.*stride != next) return false;
    next *= axis.*count;
  }
  return true;
}

// The limits of TMA's im2col mode in five dimensions. `reach` is the number of places that it visits.
bool is_within_reach(const Axis& axis, int reach) {
  const int64_t upper = axis.upper_corner(reach);
  return axis.stride <= 8 && axis.padding <= 16 && axis.padding >= -15 && upper >= -16 && upper <= 15 &&
         int64_t{axis.kernel - 1} * axis.dilation <= 31;
}

// The zeros at the start of a line can stand for those at the end of the line before.
int shared_padding(const Axis& axis) {
  const int64_t at_the_end = axis.upper_corner(axis.out) + int64_t{axis.kernel - 1} * axis.dilation;
  return narrow(std::max<int64_t>(0, std::min<int64_t>(axis.padding, at_the_end)));
}

bool describe_x_as_it_lies(ProductPlan& plan) {
  const ProductShape& shape = plan.shape;
  if (plan.products == Products::Split || !has_aligned_channels_in_x(shape, plan.operand_bytes()))
    return false;
  int64_t image = round_up(shape.in_channels, 8);
  for (int i = 2; i >= 0; --i) {
    if (plan.axes[i].size == 1) plan.axes[i].x_stride = image;
    image = plan.axes[i].x_stride * plan.axes[i].size;
  }
  plan.batch_stride = shape.batch > 1 ? shape.x_batch_stride : image;
  if (shape.in_pixels() == 1) plan.axes[2].x_stride = plan.batch_stride;
  int64_t next = plan.axes[2].x_stride;
  plan.is_matrix =
      plan.is_matrix && is_dense(shape, &Axis::size, &Axis::x_stride, next) && next == plan.batch_stride;
  return true;
}

bool describe_planes(ProductPlan& plan) {
  const ProductShape& shape = plan.shape;
  const int bytes = plan.operand_bytes();
  int64_t pixels = 1;
  plan.batch_stride = shape.batch > 1 ? shape.x_batch_stride : shape.x_channel_stride * shape.in_channels;
  if (!plan.is_matrix || plan.tiling.step_bytes != 128 || !shape.x_aligned ||
      !is_dense(shape, &Axis::size, &Axis::x_stride, pixels) || !is_aligned(shape.x_channel_stride, bytes) ||
      !is_aligned(plan.batch_stride, bytes))
    return false;
  plan.is_matrix = false;
  plan.axes[0] = plan.axes[1] = {};
  plan.axes[2] = {.size = narrow(pixels), .out = narrow(pixels), .x_stride = 1};
  return true;
}

bool describe_packed_x(ProductPlan& plan) {
  const ProductShape& shape = plan.shape;
  Axis& across = plan.axes[2];
  const bool folds = plan.tiling.feed == Feed::Folded;
  if (folds && (across.kernel == 1 || across.dilation > 1 || shape.in_channels > kMostFoldedChannels))
    return false;
  // TMA's strides are multiples of 8 such elements.
  plan.pixel_channels = narrow(round_up(shape.in_channels, folds && across.stride % 2 == 0 ? 4 : 8));
  const int64_t width =
      folds ? round_up(int64_t{across.out - 1} * across.stride + across.kernel, 2) : across.size;
  if (width * plan.axes[1].size * plan.axes[0].size > kMostCount) return false;
  plan.packed_width = narrow(width);
  across.x_stride = plan.pixel_channels;
  plan.axes[1].x_stride = width * plan.pixel_channels;
  plan.axes[0].x_stride = plan.axes[1].x_stride * plan.axes[1].size;
  plan.batch_stride = plan.axes[0].x_stride * plan.axes[0].size;
  if (!folds) return true;
  plan.channels = across.kernel * plan.pixel_channels;
  across = {.size = across.out, .out = across.out, .x_stride = int64_t{across.stride} * plan.pixel_channels};
  return true;
}

bool can_read_weights_as_they_lie(const ProductPlan& plan) {
  const ProductShape& shape = plan.shape;
  int64_t next = plan.tap_length();
  return !plan.is_scaled && plan.products != Products::Split && plan.tiling.feed != Feed::Folded &&
         has_aligned_channels_in_weights(shape, plan.operand_bytes()) &&
         (shape.taps() == 1 ||
          (next == shape.in_channels && is_dense(shape, &Axis::kernel, &Axis::weight_stride, next)));
}

bool choose_slots(ProductPlan& plan) {
  // A long sum hides the filling of a table anyway.
  constexpr int kStepsThatHideATable = 8;
  plan.tables = plan.loads_per_part * plan.steps_per_load < kStepsThatHideATable ? 2 : 1;
  for (plan.weight_slots = kMostSlots; plan.weight_slots >= 2; --plan.weight_slots) {
    plan.x_slots = 1 + narrow(ceil_div(plan.weight_slots - 1, plan.steps_per_load));
    if (shared_bytes(plan) <= kHopperSharedBytes) return true;
  }
  return false;
}

}  // namespace

bool has_aligned_channels_in_x(const ProductShape& shape, int element_bytes) {
  return shape.x_aligned && shape.x_channel_stride == 1 &&
         (shape.batch == 1 || is_aligned(shape.x_batch_stride, element_bytes)) &&
         std::ranges::all_of(shape.axes, [&](const Axis& axis) {
           return axis.size == 1 || is_aligned(axis.x_stride, element_bytes);
         });
}

bool has_aligned_channels_in_weights(const ProductShape& shape, int element_bytes) {
  return shape.weight_aligned && shape.weight_in_stride == 1 &&
         is_aligned(shape.weight_out_stride, element_bytes) &&
         std::ranges::all_of(shape.axes, [&](const Axis& axis) {
           return axis.kernel == 1 || is_aligned(axis.weight_stride, element_bytes);
         });
}

int shared_bytes(const ProductPlan& plan) {
  const int table = kTableEntryBytes * (64 * plan.tiling.blocks + plan.tiling.columns);
  return plan.x_slots * plan.x_slot_bytes() + plan.weight_slots * plan.weight_slot_bytes() +
         2 * (staging_bytes(plan.output_order()) + plan.tables * table) + kBarrierBytes;
}

ScratchLayout scratch_layout(const ProductPlan& plan) {
  const ProductTiling& tiling = plan.tiling;
  int64_t end = 0;
  const auto take = [&](bool is_needed, int64_t bytes) {
    const int64_t start = end;
    if (is_needed) end += round_up(bytes, 256);
    return start;
  };
  const int64_t element = int64_t{plan.weight_parts()} * plan.operand_bytes();
  const int64_t tiles = plan.tiles();
  constexpr int64_t kScaleBytes = sizeof(PackedScale);
  return {.x = take(plan.packs_x(), element * plan.batch_stride * plan.shape.batch),
          .weights = take(plan.packs_weights, element * plan.weight_row_length() * plan.shape.out_channels),
          .x_scales = take(plan.is_scaled, kScaleBytes * plan.shape.batch),
          .weight_scales = take(plan.is_scaled, kScaleBytes * plan.shape.out_channels),
          .partial_sums = take(tiling.parts > 1, 4 * tiles * tiling.rows() * tiling.columns),
          .counters = take(tiling.parts > 1, tiles / tiling.parts * 8 * 4),  // for each warp
          .end = end};
}

std::optional<ProductPlan> plan_product(const ProductShape& shape, Products products,
                                        const ProductTiling& tiling) {
  if (std::ranges::any_of(shape.axes, [](const Axis& axis) { return axis.spread > 1; })) return {};
  ProductPlan plan{.shape = shape,
                   .tiling = tiling,
                   .products = products,
                   .is_matrix = std::ranges::all_of(shape.axes, is_pointwise),
                   .axes = {shape.axes[0], shape.axes[1], shape.axes[2]},
                   .channels = shape.in_channels};
  plan.is_scaled = element_bytes(products) == 4 && plan.packs_x();
  const bool reads_planes = tiling.feed == Feed::Planes;
  if (!(plan.packs_x() ? describe_packed_x : reads_planes ? describe_planes : describe_x_as_it_lies)(plan))
    return {};

  const Axis& across = plan.axes[2];
  const int shared_rows = tiling.shares_taps ? (across.kernel - 1) * across.dilation : 0;
  if (tiling.shares_taps && (across.stride > 1 || shared_rows == 0 || shared_rows > kMostSharedRows))
    return {};
  const int line = across.out + shared_rows - std::min(shared_rows, shared_padding(across));
  if (!is_within_reach(plan.axes[0], plan.axes[0].out) || !is_within_reach(plan.axes[1], plan.axes[1].out) ||
      !is_within_reach(across, line))
    return {};
  plan.step_channels = tiling.step_bytes / plan.operand_bytes();
  // A box of planes is square, and lies within one image.
  const int pitch = narrow(reads_planes ? round_up(across.out, plan.step_channels) : line);
  const int64_t rows = int64_t{shape.batch} * plan.axes[0].out * plan.axes[1].out * pitch;
  const int64_t chunks = ceil_div(plan.channels, plan.step_channels);
  const int64_t tiles_down = ceil_div(rows, tiling.rows());
  const int64_t tiles_across = ceil_div(shape.out_channels, tiling.columns);
  if (std::max({2 * rows, chunks * plan.step_channels * shape.taps(),
                (tiles_down + kBandRows) * tiles_across * tiling.parts}) > kMostCount)
    return {};

  plan.chunks = Divisor(narrow(chunks));
  plan.loaded_across = Divisor(tiling.shares_taps ? 1 : across.kernel);
  plan.taps_down = Divisor(plan.axes[1].kernel);
  plan.loads = plan.axes[0].kernel * plan.axes[1].kernel * plan.loaded_across.value * plan.chunks.value;
  plan.loads_per_part = narrow(ceil_div(plan.loads, tiling.parts));
  if (tiling.parts > 1 && (shape.planar_output || (tiling.parts - 1) * plan.loads_per_part >= plan.loads))
    return {};
  plan.steps_per_load = tiling.shares_taps ? across.kernel : 1;
  plan.tap_rows = across.dilation;
  plan.packs_weights = !can_read_weights_as_they_lie(plan);

  plan.pitch = Divisor(pitch);
  plan.out_height = Divisor(plan.axes[1].out);
  plan.out_depth = Divisor(plan.axes[0].out);
  plan.out_pixels = Divisor(shape.out_pixels());
  plan.rows = narrow(rows);
  plan.loaded_rows = tiling.rows() + narrow(round_up(shared_rows, 8));
  plan.tiles_down = narrow(tiles_down);
  plan.tiles_across = narrow(tiles_across);
  plan.tiles_per_part = Divisor(plan.tiles_down * plan.tiles_across);
  plan.tiles_per_band = Divisor(kBandRows * plan.tiles_across);
  plan.band_rows = Divisor(kBandRows);
  plan.last_band_rows = Divisor(std::max(1, plan.tiles_down % kBandRows));
  if (!choose_slots(plan)) return {};
  return plan;
}

}  // namespace fusebench::cuda::sm90
