// The streaming engine's helpers: one thread that feeds the rings, and a warp for each warpgroup's table.
#pragma once

#include "kernels/cuda/sm90_product_state.cuh"

namespace fusebench::cuda::sm90::streaming {

template <class S>
__device__ __forceinline__ void load_weights(const Arguments& args, const Shared<S>& shared, RingCursor& ring,
                                             int column, int first_row) {
  Barrier& full = shared->barriers.weights_full[ring.slot];
  shared->barriers.weights_empty[ring.slot].wait(ring.parity ^ 1U);
  full.arrive_expecting(S::kWeightParts * Shared<S>::kWeightPartBytes);
  if constexpr (S::kOutput == OutputOrder::Vectors) {
    copy_shuffled_box(shared.weights(ring.slot, 0), args.weight_map, column, first_row / kShuffledChannels,
                      full);
  } else {
#pragma unroll
    for (int part = 0; part < S::kWeightParts; ++part) {
      copy_box(shared.weights(ring.slot, part), args.weight_map, column,
               part * args.plan.shape.out_channels + first_row, full);
    }
  }
  ring.advance(args.plan.weight_slots);
}

// The low parts of split operands follow the high ones, as further images or rows.
template <class S>
__device__ __forceinline__ void feed(const Arguments& args, const Shared<S>& shared) {
  const ProductPlan& plan = args.plan;
  const Axis(&axes)[3] = plan.axes;
  Barriers& barriers = shared->barriers;
  RingCursor x_ring, weight_ring;
  for_each_tile(plan, [&](const ProductTile& tile, int) {
    int image = tile.first_row;
    Voxel corner;
    corner.x = plan.pitch.take_from(image) * axes[2].stride - axes[2].padding;
    corner.y = plan.out_height.take_from(image) * axes[1].stride - axes[1].padding;
    corner.z = plan.out_depth.take_from(image) * axes[0].stride - axes[0].padding;
#pragma unroll 1
    for (int load = tile.first_load; load < tile.first_load + tile.loads; ++load) {
      Voxel tap{.z = load};
      tap.x = plan.loaded_across.take_from(tap.z);
      const int channel = plan.chunks.take_from(tap.z) * plan.step_channels;
      int column = (tap.z * axes[2].kernel + tap.x) * plan.tap_length() + channel;
      tap.y = plan.taps_down.take_from(tap.z);

      Barrier& full = barriers.x_full[x_ring.slot];
      barriers.x_empty[x_ring.slot].wait(x_ring.parity ^ 1U);
      full.arrive_expecting(S::kXParts * shared.x_part_bytes());
#pragma unroll
      for (int part = 0; part < S::kXParts; ++part) {
        void* place = shared.x(x_ring.slot, part, 0);
        if constexpr (S::kReadsPlanes) {
#pragma unroll 1
          for (int row = 0; row < plan.loaded_rows; row += plan.step_channels) {
            int its_image = tile.first_row + row;
            const int pixel = plan.pitch.take_from(its_image);
            copy_box(shared.x(x_ring.slot, 0, row), args.x_map, pixel, channel, its_image, full);
          }
        } else if (plan.is_matrix) {
          copy_box(place, args.x_map, channel, part * plan.rows + tile.first_row, full);
        } else {
          copy_pixels(place, args.x_map, channel, corner, part * plan.shape.batch + image,
                      {tap.x * axes[2].dilation, tap.y * axes[1].dilation, tap.z * axes[0].dilation}, full);
        }
      }
      x_ring.advance(plan.x_slots);
#pragma unroll 1
      for (int step = 0; step < plan.steps_per_load; ++step, column += plan.tap_length())
        load_weights(args, shared, weight_ring, column, tile.first_column);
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
