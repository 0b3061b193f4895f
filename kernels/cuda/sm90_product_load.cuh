// The streaming engine's helpers: threads that feed the rings, and a warp for each warpgroup's table.
#pragma once

#include "kernels/cuda/sm90_product_state.cuh"

namespace fusebench::cuda::sm90::streaming {

// A load's place in the sum. It moves on by counting: three divisions would take longer than a small step.
struct LoadCursor {
  Voxel tap;
  int channel;

  __device__ LoadCursor(const ProductPlan& plan, int load) : tap{.z = load} {
    tap.x = plan.loaded_across.take_from(tap.z);
    channel = plan.chunks.take_from(tap.z) * plan.step_channels;
    tap.y = plan.taps_down.take_from(tap.z);
  }

  __device__ __forceinline__ void advance(const ProductPlan& plan) {
    if (++tap.x < plan.loaded_across.value) return;
    tap.x = 0;
    channel += plan.step_channels;
    if (channel < plan.channels) return;
    channel = 0;
    if (++tap.y == plan.taps_down.value) tap.y = 0, ++tap.z;
  }

  // In a row of the weights.
  [[nodiscard]] __device__ int column(const ProductPlan& plan) const {
    return ((tap.z * plan.taps_down.value + tap.y) * plan.axes[2].kernel + tap.x) * plan.tap_length() +
           channel;
  }
};

// Where a tile's first row starts to read.
struct Origin {
  int image;
  Voxel corner;

  __device__ Origin(const ProductPlan& plan, int row) : image(row) {
    corner.x = plan.pitch.take_from(image) * plan.axes[2].stride - plan.axes[2].padding;
    corner.y = plan.out_height.take_from(image) * plan.axes[1].stride - plan.axes[1].padding;
    corner.z = plan.out_depth.take_from(image) * plan.axes[0].stride - plan.axes[0].padding;
  }
};

// The low parts of split operands follow the high ones, as further images or rows.
template <class S>
__device__ __forceinline__ void load_x(const Arguments& args, const Shared<S>& shared, int slot,
                                       int first_row, const Origin& origin, const LoadCursor& cursor,
                                       const Barrier& full) {
  const ProductPlan& plan = args.plan;
  const Axis(&axes)[3] = plan.axes;
  const auto [tap, channel] = cursor;
#pragma unroll
  for (int part = 0; part < S::kXParts; ++part) {
    void* place = shared.x(slot, part, 0);
    if constexpr (S::kReadsPlanes) {
#pragma unroll 1
      for (int row = 0; row < plan.loaded_rows; row += plan.step_channels) {
        int image = first_row + row;
        const int pixel = plan.pitch.take_from(image);
        copy_box(shared.x(slot, 0, row), args.x_map, pixel, channel, image, full);
      }
    } else if (!S::kSharesTaps && plan.is_matrix) {
      copy_box(place, args.x_map, channel, part * plan.rows + first_row, full);
    } else {
      copy_pixels(place, args.x_map, channel, origin.corner, part * plan.shape.batch + origin.image,
                  {tap.x * axes[2].dilation, tap.y * axes[1].dilation, tap.z * axes[0].dilation}, full);
    }
  }
}

template <class S>
__device__ __forceinline__ void load_weights(const Arguments& args, const Shared<S>& shared, int slot,
                                             int first_row, int column, const Barrier& full) {
  if constexpr (S::kOutput == OutputOrder::Vectors) {
    copy_shuffled_box(shared.weights(slot, 0), args.weight_map, column, first_row / kShuffledChannels, full);
  } else {
#pragma unroll
    for (int part = 0; part < S::kWeightParts; ++part) {
      copy_box(shared.weights(slot, part), args.weight_map, column,
               part * args.plan.shape.out_channels + first_row, full);
    }
  }
}

// Whoever loads the weights announces the bytes of both. A thread for x alone needs a load at each step, or
// the ring could get a lap ahead of it.
template <class S, bool kLoadsX, bool kLoadsWeights>
__device__ __forceinline__ void feed(const Arguments& args, const Shared<S>& shared) {
  const ProductPlan& plan = args.plan;
  RingCursor ring, x_ring;
  for_each_tile(plan, [&](const ProductTile& tile, int) {
    const Origin origin(plan, tile.first_row);
    LoadCursor cursor(plan, tile.first_load);
    int column = 0;
    const auto fill_slot = [&](bool begins_load) {
      Barrier& full = shared->barriers.full[ring.slot];
      shared->barriers.empty[ring.slot].wait(ring.parity ^ 1U);
      const int x_bytes = begins_load ? S::kXParts * shared.x_part_bytes() : 0;
      if (kLoadsWeights) full.arrive_expecting(x_bytes + S::kWeightParts * Shared<S>::kWeightPartBytes);
      if (kLoadsX && begins_load)
        load_x(args, shared, (S::kSharesTaps ? x_ring : ring).slot, tile.first_row, origin, cursor, full);
      if (kLoadsWeights) load_weights(args, shared, ring.slot, tile.first_column, column, full);
      ring.advance(plan.weight_slots);
      column += plan.tap_length();
    };
#pragma unroll 1
    for (int load = 0; load < tile.loads; ++load, cursor.advance(plan), x_ring.advance(plan.x_slots)) {
      column = cursor.column(plan);
      fill_slot(true);
#pragma unroll 1
      for (int step = 1; step < S::steps_per_load(plan); ++step) fill_slot(false);
    }
  });
}

// Each term with a tiny value is off by about 2^-24 * 2^15 at most, or 2^-11 of that when split. Returns the
// scaled sum below which so many such errors could exceed the precision's own.
__device__ __forceinline__ float doubt_of(const PackedScale& scale, const ProductShape& shape) {
  if (scale.tiny_values == kOutOfRange) return INFINITY;
  const auto terms = static_cast<uint32_t>(shape.taps() * shape.in_channels);
  const auto count = static_cast<float>(min(scale.tiny_values + scale.tiny_values_again, terms));
  return 2 * count * rsqrtf(fmaxf(count, 1));
}

// The epilogue reads these a few at a time, and could not hide memory's latency.
template <class S>
__device__ __forceinline__ void prefetch_dense_operands(const Arguments& args, int first_row,
                                                        int first_column) {
  const int channels = args.plan.shape.out_channels;
#pragma unroll 1
  for (int i = 1; i < epilogue::kMaxForwardInputs && args.tail.inputs[i].data != nullptr; ++i) {
    const epilogue::TailInput& input = args.tail.inputs[i];
    if (input.access != epilogue::Access::Dense || input.dtype == epilogue::Dtype::Bool) continue;
    const int bytes = input.dtype == epilogue::Dtype::Float32 ? 4 : 2;
#pragma unroll 1
    for (int row = threadIdx.x % kWarp; row < S::kRows; row += kWarp) {
      const int64_t pixel = args.plan.pixel_of(first_row + row);
      if (pixel < 0) continue;
      prefetch_to_l2(static_cast<const char*>(input.data) + (pixel * channels + first_column) * bytes,
                     min(S::kColumns, channels - first_column) * bytes);
    }
  }
}

template <class S>
__device__ __forceinline__ void fill_table(const Arguments& args, TileTable<S>& table, int first_row,
                                           int first_column) {
  using Element = typename S::Element;
  const ProductPlan& plan = args.plan;
#pragma unroll 4
  for (int i = threadIdx.x % kWarp; i < S::kRows; i += kWarp) {
    RowEntry row{.pixel = plan.pixel_of(first_row + i), .unscale = 1};
    row.image = max(row.pixel, 0);
    plan.out_pixels.take_from(row.image);
    if constexpr (S::kScaled) {
      const PackedScale scale = args.x_scales[row.image];
      row.unscale = scale.unscale, row.doubt = doubt_of(scale, plan.shape);
    }
    table.rows[i] = row;
  }
#pragma unroll 4
  for (int i = threadIdx.x % kWarp; i < S::kColumns; i += kWarp) {
    const int channel = min(first_column + i, plan.shape.out_channels - 1);
    table.bias[i] = args.channel.bias_of<Element>(channel);
    table.parameter[i] = args.channel.parameter_of<Element>(channel);
    if constexpr (S::kScaled) {
      const PackedScale scale = args.weight_scales[channel];
      table.unscale[i] = scale.unscale, table.doubt[i] = doubt_of(scale, plan.shape);
    }
  }
}

template <class S>
__device__ __forceinline__ void fill_tables(const Arguments& args, const Shared<S>& shared, int warpgroup) {
  const ProductPlan& plan = args.plan;
  uint32_t parity = 0;
  for_each_tile(plan, [&](const ProductTile& tile, int turn) {
    if (S::kTakesTurns && turn != warpgroup) return;
    const int first_row = tile.first_row + (S::kTakesTurns ? 0 : warpgroup * S::kRows);
    Barrier& last_epilogue = shared->barriers.table_empty[warpgroup];
    if (plan.tables == 1) last_epilogue.wait(parity ^ 1U);
    fill_table(args, shared->tables[parity & (plan.tables - 1)][warpgroup], first_row, tile.first_column);
    last_epilogue.wait(parity ^ 1U);
    shared->barriers.table_full[warpgroup].arrive();
    if (S::kOutput != OutputOrder::Planes) prefetch_dense_operands<S>(args, first_row, tile.first_column);
    parity ^= 1U;
  });
}

}  // namespace fusebench::cuda::sm90::streaming
