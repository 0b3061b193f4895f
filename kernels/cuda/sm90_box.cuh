// The box engine: a convolution of one to three dimensions, ordinary or transposed, a box of positions at a
// time.
//
// A block loads the box's part of x once, with its halo, and each tap is wgmma reading that from another
// start. The sums then take the place of x in shared memory, and go to the sink. All warps do each of these
// in turn, and the blocks of a multiprocessor overlap. Memory bounds it where it stores, and instructions or
// shared memory where it only reduces. sm90_box_plan.h has the geometry.
#pragma once

#include "kernels/cuda/sm90_box_load.cuh"
#include "kernels/cuda/sm90_box_sink.cuh"

namespace fusebench::cuda::sm90::boxed {

template <class S>
__device__ __forceinline__ void multiply(const BoxGeometry& geometry, int first_phase, uint32_t first_slot,
                                         Weights<S>& weights, typename S::Sums& sums) {
  constexpr int kGroupPitch = S::kSegment == 8 ? S::kSegmentSlots : 8;
  const auto multiply_stage = [&](int phase, uint32_t stage, uint32_t w, bool adds) {
    const uint32_t x =
        first_slot + geometry.taps[stage / S::kChunks] + stage % S::kChunks * (2 * S::kSteps * S::kSlots);
#pragma unroll
    for (int i = 0; i < S::kSteps * S::kBlocks; ++i) {
      const int step = i / S::kBlocks, block = i % S::kBlocks;
      wgmma<typename S::Element>(
          sums[phase][block], spaced_operand(x + 2 * step * S::kSlots + S::slot_of(64 * block), kGroupPitch),
          spaced_operand(w + 2 * step * S::kColumns, 8), adds || step > 0);
    }
  };
  if constexpr (S::kKnowsTaps) {
    wgmma_fence();
#pragma unroll
    for (int phase = 0; phase < S::kPhases; ++phase) {
#pragma unroll
      for (int stage = S::first_tap(phase) * S::kChunks; stage < S::first_tap(phase + 1) * S::kChunks;
           ++stage)
        multiply_stage(phase, stage, weights.resident(stage), stage > S::first_tap(phase) * S::kChunks);
    }
    wgmma_commit();
  } else {
#pragma unroll
    for (int i = 0; i < S::kPhases * S::kBlocks; ++i)
      clear(sums[i / S::kBlocks][i % S::kBlocks]), pin(sums[i / S::kBlocks][i % S::kBlocks]);
#pragma unroll
    for (int phase = 0; phase < S::kPhases; ++phase) {
      uint32_t stage = geometry.first_tap[first_phase + phase] * S::kChunks;
      const uint32_t end = geometry.first_tap[first_phase + phase + 1] * S::kChunks;
      // It tests at the bottom: a path round a wgmma would make the compiler wait for each one.
#pragma unroll 1
      do {
        const uint32_t w = weights.next_stage();
        wgmma_fence();
        multiply_stage(phase, stage, w, true);
        wgmma_commit();
        weights.advance();
      } while (++stage < end);
    }
  }
#pragma unroll
  for (int i = 0; i < S::kPhases * S::kBlocks; ++i) wgmma_wait(sums[i / S::kBlocks][i % S::kBlocks]);
}

template <class S>
__device__ __forceinline__ void stage(const typename S::Sums& sums, Shared<S>& shared) {
  constexpr int kRun = S::X::kPhases;
  const int column = threadIdx.x % 4 * 2;
  const uint32_t cell =
      threadIdx.x / kWarpgroup * (64 * S::kBlocks) + threadIdx.x / kWarp % 4 * 16 + threadIdx.x % kWarp / 4;
  float* const mine = shared.staging + column * S::kPitch + S::position_of(cell);
#pragma unroll
  for (int eighth = 0; eighth < S::kColumns / 8; ++eighth) {
    const auto bias = *reinterpret_cast<const Vector<float, 2>*>(shared.bias + 8 * eighth + column);
#pragma unroll
    for (int i = 0; i < S::kPhases / kRun * S::kBlocks * 4; ++i) {
      const int phase = i / 4 / S::kBlocks * kRun, block = i / 4 % S::kBlocks;
      Vector<float, kRun> run;
#pragma unroll
      for (int r = 0; r < kRun; ++r)
        run.values[r] = sums[phase + r][block][4 * eighth + i % 4] + bias.values[i % 2];
      *reinterpret_cast<decltype(run)*>(mine + (8 * eighth + i % 2) * S::kPitch +
                                        S::position_of(64 * block + i % 4 / 2 * 8, phase)) = run;
    }
  }
}

template <class S>
__device__ __forceinline__ Tile tile_of(const BoxGeometry& geometry, int box, uint32_t pass) {
  const uint32_t slice = pass / S::Y::kPasses;
  Tile tile{box,
            static_cast<int>(slice / S::Z::kPasses * S::kColumns),
            {},
            {static_cast<int>(slice % S::Z::kPasses), static_cast<int>(pass % S::Y::kPasses), 0}};
#pragma unroll
  for (int a = 2; a >= 0; --a) tile.box[a] = geometry.axes[a].boxes.take_from(tile.image);
  return tile;
}

template <class S, class Stored, int kStores, class Before, class Window, class Outlet>
__global__ void __launch_bounds__(S::kThreads, S::kBlocksInAnSm)
    convolve(const __grid_constant__ BoxArguments args) {
  extern __shared__ __align__(128) unsigned char memory[];
  auto& shared = *reinterpret_cast<Shared<S>*>(memory);
  const BoxGeometry& geometry = args.geometry;
  constexpr int kGroups = S::Z::kPasses * S::Y::kPasses;
  const uint32_t first_slot = same_in_all_lanes(shared_address(shared.planes) / 16 +
                                                S::slot_of(threadIdx.x / kWarpgroup * (64 * S::kBlocks)));
  wait_for_previous_kernel();
  // Neighbouring blocks take neighbouring boxes, and so share their halos and the pages of memory.
  Weights<S> weights(args, shared);
#pragma unroll 1
  for (int box = blockIdx.x; box < geometry.boxes;) {
    const uint32_t passes = geometry.column_tiles * kGroups;
#pragma unroll 1
    for (uint32_t pass = 0; pass < passes; ++pass) {
      const Tile tile = tile_of<S>(geometry, box, pass);
      const Sink<S, Stored, Stores{kStores}, Before, Window, Outlet> sink(args, shared, tile);
      const bool claims = pass == 0 && threadIdx.x == 0;
      const int claimed = claims ? atomicAdd(&args.count->taken, 1) : 0;
      sink.fill_tables([&] { BoxLoader<S>(args, tile).run(shared.planes); });
      if (claims) {
        shared.next_box = static_cast<int>(gridDim.x) + claimed;
        if (shared.next_box < geometry.boxes) weights.expect_another_box();
      }
      fence_async_proxy();
      __syncthreads();
      // Where no other block hides the wait.
      if (S::kBlocksInAnSm == 1 && pass + 1 == passes && shared.next_box < geometry.boxes)
        BoxLoader<S>(args, tile_of<S>(geometry, shared.next_box, 0)).prefetch();
      typename S::Sums sums;
      multiply(geometry, pass % kGroups * S::kPhases, first_slot, weights, sums);
      __syncthreads();
      stage(sums, shared);
      __syncthreads();
      sink.run();
      if (pass + 1 == passes) box = static_cast<int>(same_in_all_lanes(shared.next_box));
      __syncthreads();
    }
  }
}

}  // namespace fusebench::cuda::sm90::boxed
