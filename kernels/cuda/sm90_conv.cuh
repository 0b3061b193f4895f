// Implicit-GEMM convolution: weights are the rows of the product and image positions its columns.
//
// A persistent block keeps its weights in shared memory. Producer warpgroups fill a ring of input tiles;
// consumer warpgroups take units of 64 rows x 128 positions in turn, so that one's products overlap another's
// epilogue. Each input is read about once from memory and each output written once, and those stores and the
// epilogue's arithmetic bound it. sm90_conv_plan.h has the geometry.
#pragma once

#include "kernels/cuda/sm90_conv_load.cuh"
#include "kernels/cuda/sm90_conv_store.cuh"

namespace fusebench::cuda::sm90 {

// With kSteps of 1 it loops over the channels, 16 at a time. Otherwise there are exactly kSteps x 16, and at
// least two taps across.
template <class Traits, bool kTransposed, int kSteps>
__device__ __forceinline__ void multiply_unit(const ConvPlan& plan, const Unit& unit, const uint4* positions,
                                              Accumulator& sums) {
  using Operand = typename Traits::Operand;
  const int steps = plan.padded_channels >> 4;
  const uint64_t weights = planar_operand(ConvShared<Traits>::weights(plan, unit.resident_block), kBlockRows);
  const uint64_t inputs = planar_operand(positions, plan.tile_positions);
  // These loops test at the bottom: a path round a wgmma would make the compiler wait for each one. An
  // accumulator that was merely left undefined would count as live throughout, and the epilogue would spill.
  const auto multiply = [&](Accumulator& into, int weight, int input, bool fresh) {
    if (fresh && kSteps == 1) clear(into);
    int step = 0;
#pragma unroll 1
    do {
      wgmma_fence();
#pragma unroll
      for (int i = 0; i < kSteps; ++i, weight += 2 * kBlockRows, input += 2 * plan.tile_positions) {
        if (fresh && kSteps > 1 && i == 0) {
          first_wgmma<Operand>(into, moved_on(weights, weight), moved_on(inputs, input));
        } else {
          wgmma<Operand>(into, moved_on(weights, weight), moved_on(inputs, input), true);
        }
      }
    } while (kSteps == 1 && ++step < steps);
  };

  // An odd transposed kernel has one row of taps fewer in the second row phase.
  const int first_row = kTransposed ? unit.block & plan.kernel_height & 1 : 0;
  const int taps = plan.taps_down * plan.taps_across;
  const int tap_size = 2 * kBlockRows * steps;
  int tap = first_row * plan.taps_across;
  int across = 0;
  int row_start = first_row * plan.pitch;
  if constexpr (Traits::kSplit || kSteps == 1) {
    clear(sums);
  } else {
    multiply(sums, tap++ * tap_size, row_start + across++, true);
  }
#pragma unroll 1
  do {
    const int weight = tap * tap_size;
    const int input = row_start + across;
    if constexpr (Traits::kSplit) {
      // The tensor cores truncate as they add, so small products go first and taps are summed in FP32.
      Accumulator product;
      multiply(product, weight + taps * tap_size, input, true);
      multiply(product, weight, input + 2 * plan.tile_positions * steps, false);
      multiply(product, weight, input, false);
      wgmma_commit();
      wgmma_wait(product);
#pragma unroll
      for (int i = 0; i < kAccumulators; ++i) sums[i] += product[i];
    } else {
      multiply(sums, weight, input, false);
    }
    if (++across == plan.taps_across) {
      across = 0;
      row_start += plan.pitch;
    }
  } while (++tap < taps);
  if constexpr (!Traits::kSplit) {
    wgmma_commit();
    wgmma_wait(sums);
  }
}

template <class Traits, bool kTransposed, int kSteps, class Tail>
__device__ __forceinline__ void consume(const ConvArguments<typename Traits::Element>& args, int warp) {
  using Shared = ConvShared<Traits>;
  const ConvPlan& plan = args.plan;
  ConvControl& control = Shared::control();
  if (threadIdx.x == 0) {
    wait_for_previous_kernel();
    const int bytes = plan.resident_blocks * plan.block_bytes;
    control.weights_ready.arrive_expecting(bytes);
    copy_bytes(Shared::weights(plan, 0), args.packed_weights + blockIdx.x * bytes, bytes,
               control.weights_ready);
  }
  control.weights_ready.wait(0);

  const int units = plan.units();
  const int block_bits = __ffs(plan.resident_blocks) - 1;
  RingCursor ring;
  int index = warp / 4;
  for (;; ring.advance(plan.buffers), index -= units) {
    for (; index < units; index += Traits::kConsumers) {
      const int offset = (index >> block_bits) * plan.unit_stride;
      const int resident_block = index & (plan.resident_blocks - 1);
      control.full[ring.slot].wait(ring.parity);
      const TileInfo info = control.tiles[ring.slot];
      if (__any_sync(kAllLanes, info.origin.image == kNoImage)) return;
      const Unit unit{.tile = info,
                      .first_position = info.origin.first_position + offset,
                      .block = first_resident_block(plan) + resident_block,
                      .resident_block = resident_block};
      const uint4* positions = Shared::tile(plan, ring.slot) + offset;
      Accumulator sums;
      multiply_unit<Traits, kTransposed, kSteps>(plan, unit, positions, sums);
      __syncwarp();
      if (threadIdx.x % kWarp == 0) control.empty[ring.slot].arrive();
      if (unit.first_position < plan.strip_positions)
        finish_unit<Traits, kTransposed, Tail>(args, unit, sums, warp);
    }
  }
}

template <Products kProducts, bool kTransposed, int kSteps, class Tail>
__global__ void __launch_bounds__(ConvTraits<kProducts>::kThreads, 1)
    convolve(const __grid_constant__ ConvArguments<typename ConvTraits<kProducts>::Element> args) {
  using Traits = ConvTraits<kProducts>;
  __builtin_assume(args.plan.transposed == kTransposed);
  if (threadIdx.x == 0) {
    ConvControl& control = ConvShared<Traits>::control();
    control.weights_ready.init(1);
    for (Barrier& barrier : control.full) barrier.init(1);
    for (Barrier& barrier : control.empty) barrier.init(4 * args.plan.units());
    fence_async_proxy();
  }
  __syncthreads();

  const int warp = warp_index();
  if (warp >= 4 * Traits::kConsumers) {
    release_registers<Traits::kProducerRegisters>();
    produce<Traits>(args, warp - 4 * Traits::kConsumers);
  } else {
    claim_registers<Traits::kConsumerRegisters>();
    consume<Traits, kTransposed, kSteps, Tail>(args, warp);
  }
}

}  // namespace fusebench::cuda::sm90
