// FP32-accurate GEMM from three FP16 products: high * high + high * low + low * high.
//
// A block computes the transpose of a 128 x 128 output tile, so that the weights are wgmma's register
// operand: they arrive as FP32, once, and are scaled and split on their way from shared memory to the tensor
// cores. Only x is split beforehand. Two blocks form a cluster and share their x tiles by multicast.
//
// One warpgroup feeds two rings with TMA. The other two take 64 weight rows each: while one multiplies 64 of
// K, the other splits its next weights, and now and then adds its product to its FP32 total (the tensor cores
// truncate as they add). The splitting and the GPU's power bound it, or at a batch of 128 the reading of the
// weights.
#pragma once

#include "kernels/cuda/sm90_gemm_split_store.cuh"

namespace fusebench::cuda::sm90::splitting {

template <class Visitor>
__device__ __forceinline__ void for_each_tile(const Arguments& args, const Visitor& visit) {
  args.tiles.for_each([&](Tile pair) {
    visit(Tile{pair.first_sample, pair.first_feature + rank_in_cluster() * kTile});
  });
}

__device__ __forceinline__ void feed_weights(const Arguments& args, Shared& shared) {
  RingCursor ring;
  for_each_tile(args, [&](Tile tile) {
    for (int step = 0; step < args.steps; ++step, ring.advance(kWeightSlots)) {
      Barrier& full = shared.weights_full[ring.slot];
      shared.weights_empty[ring.slot].wait(ring.parity ^ 1U);
      full.arrive_expecting(sizeof(shared.weights[0]));
      for (int box = 0; box < 2; ++box) {
        copy_box(shared.weights[ring.slot][box], args.weight_map, step * kStep + box * 32, tile.first_feature,
                 full);
      }
    }
  });
  // The last step reads ahead like any other.
  shared.weights_empty[ring.slot].wait(ring.parity ^ 1U);
  shared.weights_full[ring.slot].arrive();
}

// One block of the cluster fetches the high parts for both, the other the low parts.
__device__ __forceinline__ void feed_x(const Arguments& args, Shared& shared) {
  const int part = rank_in_cluster();
  RingCursor ring;
  for_each_tile(args, [&](Tile tile) {
    for (int step = 0; step < args.steps; ++step, ring.advance(kXSlots)) {
      Barrier& full = shared.x_full[ring.slot];
      shared.x_empty[ring.slot].wait(ring.parity ^ 1U);
      full.arrive_expecting(sizeof(shared.x[0]));
      copy_box_to_pair(shared.x[ring.slot][part], args.x_map, step * kStep,
                       part * args.batch + tile.first_sample, full);
    }
  });
}

template <class Tail>
__device__ __forceinline__ void consume(const Arguments& args, Shared& shared, int warp) {
  const int lane = threadIdx.x % kWarp;
  const int row = warp * 16 + lane / 4;
  RingCursor weight_ring, x_ring;

  for_each_tile(args, [&](Tile tile) {
    Accumulator total{};
    Accumulator product{};
    WeightRow rows[2];
    const auto load_weights = [&] {
      rows[0].load(shared.weights[weight_ring.slot], row);
      rows[1].load(shared.weights[weight_ring.slot], row + 8);
    };
    const auto add_product = [&] {
      const float unscale[2] = {power_of_two(-rows[0].shift), power_of_two(-rows[1].shift)};
#pragma unroll
      for (int i = 0; i < kAccumulators; ++i) total[i] = fmaf(product[i], unscale[i / 2 % 2], total[i]);
    };

    shared.weights_full[weight_ring.slot].wait(weight_ring.parity);
    load_weights();
    wait_for_previous_kernel();
    prefetch_for_epilogue(args, tile.first_sample, tile.first_feature + row);
    bool is_wary = true;
    int steps_in_product = 0;
    for (int step = 0; step < args.steps; ++step, x_ring.advance(kXSlots)) {
      const bool has_x = shared.x_full[x_ring.slot].has_passed(x_ring.parity);
      RingCursor next = weight_ring;
      next.advance(kWeightSlots);
      const bool has_weights = shared.weights_full[next.slot].has_passed(next.parity);
      const Fragments weights = split_weights(rows, is_wary, /*before_rescaling=*/[&] {
        if (steps_in_product > 0) add_product();
        clear(product);
      });
      const uint64_t x_high = swizzled_operand(shared.x[x_ring.slot][0]);
      const uint64_t x_low = swizzled_operand(shared.x[x_ring.slot][1]);
      // Not before the weights were used: an arrival can overtake the loads before it.
      __syncwarp();
      if (lane == 0) shared.weights_empty[weight_ring.slot].arrive();
      weight_ring = next;
      if (!has_weights) shared.weights_full[next.slot].wait(next.parity);
      if (!has_x) shared.x_full[x_ring.slot].wait(x_ring.parity);
      pin(product);
      wgmma_fence();
      // The small products go first, while the sum that they are truncated against is smaller.
#pragma unroll
      for (int k = 0; k < 4; ++k) {
        wgmma<__half>(product, weights.low[k], moved_on(x_high, 2 * k), k > 0 || steps_in_product > 0);
        wgmma<__half>(product, weights.high[k], moved_on(x_low, 2 * k), true);
        // A product with operands in registers holds the warp up, so after the last one this would be late.
        if (k == 1) load_weights();
      }
#pragma unroll
      for (int k = 0; k < 4; ++k) wgmma<__half>(product, weights.high[k], moved_on(x_high, 2 * k), true);
      wgmma_commit();
      wgmma_wait(product);
      if (lane < 2) shared.x_empty[x_ring.slot].arrive_in_block(lane);
      if (++steps_in_product == args.steps_per_product || step + 1 == args.steps) {
        add_product();
        steps_in_product = 0;
      }
    }
    finish_tile<Tail>(args, total, rows, tile.first_sample, tile.first_feature + row);
  });
}

template <class Tail>
__global__ void __cluster_dims__(2, 1, 1) __launch_bounds__(kThreads, 1)
    gemm(const __grid_constant__ ArgumentsFor<Tail, Arguments> args) {
  extern __shared__ __align__(1024) unsigned char memory[];
  Shared& shared = *static_cast<Shared*>(kept_in_a_register(memory));
  if (threadIdx.x == 0) {
    for (Barrier& barrier : shared.weights_full) barrier.init(1);
    for (Barrier& barrier : shared.weights_empty) barrier.init(kConsumerWarps);
    for (Barrier& barrier : shared.x_full) barrier.init(1);
    for (Barrier& barrier : shared.x_empty) barrier.init(2 * kConsumerWarps);
    fence_async_proxy();
  }
  cluster_sync();

  const int warp = warp_index();
  if (warp >= kConsumerWarps) {
    release_registers<24>();
    if (threadIdx.x == kConsumerWarps * kWarp) {
      feed_weights(args, shared);
    } else if (threadIdx.x == (kConsumerWarps + 1) * kWarp) {
      wait_for_previous_kernel();
      feed_x(args, shared);
    }
    leave_cluster();
  } else {
    claim_registers<240>();
    consume<Tail>(args, shared, warp);
    leave_cluster();
  }
}

}  // namespace fusebench::cuda::sm90::splitting
