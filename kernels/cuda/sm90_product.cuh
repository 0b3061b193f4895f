// The streaming engine: any linear layer or convolution as one matrix product that TMA feeds.
//
// One thread fills a ring of x and a ring of weights, a step of the sum at a time, and two warpgroups
// multiply. For a convolution TMA gathers the pixels and supplies the padding. The tensor cores bound large
// layers, L2 those with few channels, and memory those with a short sum. sm90_product_plan.h has the
// geometry.
#pragma once

#include "kernels/cuda/sm90_product_load.cuh"
#include "kernels/cuda/sm90_product_store.cuh"
#include "kernels/cuda/sm90_product_vectors.cuh"

namespace fusebench::cuda::sm90::streaming {

// A warpgroup's way through both rings.
template <class S>
class Steps {
 public:
  // wgmma cannot turn TF32. Such a step must end before the next begins, since it reads the same registers.
  static constexpr bool kThroughRegisters = S::kReadsPlanes && sizeof(typename S::Operand) == 4;

  // The slots that a step was the last to read. That of x is -1 while further taps need it.
  struct Used {
    int x_slot, weight_slot;
  };

  __device__ Steps(const ProductPlan& plan, const Shared<S>& shared, int warp)
      : plan_(plan), shared_(shared), first_row_(S::kTakesTurns ? 0 : warp / 4 * S::kRows) {}

  __device__ __forceinline__ void wait() {
    if (tap_ == 0) shared_->barriers.x_full[x_.slot].wait(x_.parity);
    shared_->barriers.weights_full[weights_.slot].wait(weights_.parity);
    if constexpr (kThroughRegisters) load_fragments();
  }

  // sums += x weights^T for this step, from the given parts of each.
  __device__ __forceinline__ void multiply(typename S::Sums& sums, int x_part, int weight_part, bool add) {
    // The swizzle follows the address, so an operand may start at any row.
    const uint64_t x =
        swizzled_operand<S::kStepBytes>(shared_.x(x_.slot, x_part, first_row_ + tap_ * plan_.tap_rows));
    const uint64_t weights = swizzled_operand<S::kStepBytes>(shared_.weights(weights_.slot, weight_part));
#pragma unroll
    for (int k = 0; k < S::kStepBytes / 32; ++k) {
#pragma unroll
      for (int block = 0; block < S::kBlocks; ++block) {
        if constexpr (kThroughRegisters) {
          wgmma<float>(sums[block], fragments_[x_part][block][k], moved_on(weights, 2 * k), add || k > 0);
        } else {
          wgmma<typename S::Operand, S::kReadsPlanes>(
              sums[block], moved_on(x, block * 4 * S::kStepBytes + (S::kReadsPlanes ? 128 : 2) * k),
              moved_on(weights, 2 * k), add || k > 0);
        }
      }
    }
  }

  __device__ __forceinline__ Used advance() {
    Used used{-1, weights_.slot};
    weights_.advance(plan_.weight_slots);
    if (++tap_ == plan_.steps_per_load) {
      tap_ = 0;
      used.x_slot = x_.slot;
      x_.advance(plan_.x_slots);
    }
    return used;
  }

  __device__ __forceinline__ void release(Used used) {
    if (threadIdx.x % kWarp != 0) return;
    if (used.x_slot >= 0) shared_->barriers.x_empty[used.x_slot].arrive();
    shared_->barriers.weights_empty[used.weight_slot].arrive();
  }

  __device__ __forceinline__ void skip(int loads) {
    x_.skip(loads, plan_.x_slots);
    weights_.skip(loads * plan_.steps_per_load, plan_.weight_slots);
  }

 private:
  // From boxes of 32 channels x 32 pixels.
  __device__ __forceinline__ void load_fragments() {
    const int lane = threadIdx.x % kWarp;
    const int warp = threadIdx.x / kWarp % 4;
    const auto* box = static_cast<const float*>(shared_.x(x_.slot, 0, first_row_ + warp / 2 * 32));
#pragma unroll
    for (int i = 0; i < 16 * S::kBlocks; ++i) {
      const int channel = i % 16 / 2 * 4 + lane % 4;
      const int pixel = warp % 2 * 16 + i % 2 * 8 + lane / 4;
      const float value = box[(i / 16 * 64 + channel) * 32 + (pixel ^ channel % 8 * 4)];
      const float high = S::kSplit ? truncated_to_tf32(value) : value;
      fragments_[0][i / 16][i / 4 % 4][i % 4] = __float_as_uint(high);
      if constexpr (S::kSplit) fragments_[1][i / 16][i / 4 % 4][i % 4] = __float_as_uint(value - high);
    }
    // Keeps the compiler from putting any of this off until between the products.
#pragma unroll
    for (int i = 0; i < 16 * S::kBlocks * S::kWeightParts; ++i)
      asm volatile("" : "+r"(fragments_[i / 16 / S::kBlocks][i / 16 % S::kBlocks][i / 4 % 4][i % 4]));
  }

  const ProductPlan& plan_;
  Shared<S> shared_;
  RingCursor x_, weights_;
  int first_row_;
  int tap_ = 0;
  uint32_t fragments_[S::kWeightParts][S::kBlocks][4][4];
};

// These loops test at the bottom: a path round a wgmma would make the compiler wait for each one.
template <class S, class Callback>
__device__ __forceinline__ void multiply_tile(Steps<S>& steps, int count, typename S::Sums& sums,
                                              const Callback& after_last_step) {
  typename Steps<S>::Used previous{};
  int step = 0;
#pragma unroll 1
  do {
    steps.wait();
    wgmma_fence();
    steps.multiply(sums, 0, 0, step > 0);
    wgmma_commit();
    if constexpr (Steps<S>::kThroughRegisters) {
      for (auto& block : sums) wgmma_wait(block);
      steps.release(steps.advance());
    } else {
      wgmma_wait_for_all_but_last();
      if (step > 0) steps.release(previous);
      previous = steps.advance();
    }
  } while (++step < count);
  after_last_step();
  if constexpr (!Steps<S>::kThroughRegisters) {
    for (auto& block : sums) wgmma_wait(block);
    steps.release(previous);
  }
}

// The tensor cores truncate as they add. So each step's product of the high parts joins the total in FP32,
// while they work on the two small products, whose sum is kept apart and needs no such care. Those run on
// into the next step, so a step's slots are free once the next one's high product is done.
template <class S, class Callback>
__device__ __forceinline__ void multiply_split_tile(Steps<S>& steps, int count, typename S::Sums& sums,
                                                    const Callback& after_last_step) {
  typename S::Sums high, low;
  for (auto& block : sums) clear(block);
  typename Steps<S>::Used previous{};
  int step = 0;
#pragma unroll 1
  do {
    steps.wait();
    wgmma_fence();
    steps.multiply(high, 0, 0, false);
    wgmma_commit();
    steps.multiply(low, 1, 0, step > 0);
    steps.multiply(low, 0, 1, true);
    wgmma_commit();
    wgmma_wait_for_all_but_last();
    if (!Steps<S>::kThroughRegisters && step > 0) steps.release(previous);
#pragma unroll
    for (int block = 0; block < S::kBlocks; ++block) {
      pin(high[block]);
#pragma unroll
      for (int i = 0; i < S::kColumns / 2; ++i) sums[block][i] += high[block][i];
      pin(sums[block]);
    }
    if constexpr (Steps<S>::kThroughRegisters) {
      for (auto& block : low) wgmma_wait(block);
      steps.release(steps.advance());
    } else {
      previous = steps.advance();
    }
  } while (++step < count);
  after_last_step();
  if constexpr (!Steps<S>::kThroughRegisters) {
    for (auto& block : low) wgmma_wait(block);
    steps.release(previous);
  }
#pragma unroll
  for (int block = 0; block < S::kBlocks; ++block) {
#pragma unroll
    for (int i = 0; i < S::kColumns / 2; ++i) {
      // An infinity times a low part has either sign, or is NaN.
      float& sum = sums[block][i];
      if (fabsf(sum) < INFINITY) sum = fmaf(low[block][i], S::kScaled ? 1 / kLowPartScale : 1, sum);
    }
  }
}

// Each warp leaves its part of the sums in memory. The last to do so adds them all, in a fixed order, and
// gets true.
template <class S>
__device__ __forceinline__ bool gather_parts(const Arguments& args, const ProductTile& tile, int warp,
                                             typename S::Sums& sums) {
  constexpr int kQuads = S::kBlocks * S::kColumns / 8;
  const int parts = args.plan.tiling.parts;
  const int owner = tile.number * S::kWarpsOnATile + warp % S::kWarpsOnATile;
  float4* const all = args.partial_sums + int64_t{owner} * parts * kQuads * kWarp + threadIdx.x % kWarp;
  const auto quad = [&](int i) { return &sums[i / (S::kColumns / 8)][i % (S::kColumns / 8) * 4]; };
#pragma unroll
  for (int i = 0; i < kQuads; ++i)
    all[(tile.part * kQuads + i) * kWarp] = float4{quad(i)[0], quad(i)[1], quad(i)[2], quad(i)[3]};
  __threadfence();
  __syncwarp();
  const int earlier = threadIdx.x % kWarp == 0 ? atomicAdd(args.counters + owner, 1) : 0;
  if (__shfl_sync(kAllLanes, earlier, 0) < parts - 1) return false;
  __threadfence();
  for (auto& block : sums) clear(block);
#pragma unroll 1
  for (int part = 0; part < parts; ++part) {
#pragma unroll
    for (int i = 0; i < kQuads; ++i) {
      const float4 more = __ldcg(all + (part * kQuads + i) * kWarp);
      quad(i)[0] += more.x, quad(i)[1] += more.y, quad(i)[2] += more.z, quad(i)[3] += more.w;
    }
  }
  return true;
}

template <class S, class Tail>
__device__ __forceinline__ void consume(const Arguments& args, const Shared<S>& shared, int warp) {
  const ProductPlan& plan = args.plan;
  Barriers& barriers = shared->barriers;
  const int warpgroup = warp / 4;
  Steps<S> steps(plan, shared, warp);
  uint32_t parity = 0;
  for_each_tile(plan, [&](const ProductTile& tile, int turn) {
    if constexpr (S::kTakesTurns) {
      if (turn != warpgroup) return steps.skip(tile.loads);
      barriers.turn[warpgroup].wait(parity ^ warpgroup ^ 1U);
    }
    const auto pass_turn = [&] {
      if (S::kTakesTurns && threadIdx.x % kWarp == 0) barriers.turn[warpgroup ^ 1].arrive();
    };
    typename S::Sums sums;
    if constexpr (S::kSplit) {
      multiply_split_tile(steps, tile.loads * plan.steps_per_load, sums, pass_turn);
    } else {
      multiply_tile(steps, tile.loads * plan.steps_per_load, sums, pass_turn);
    }
    barriers.table_full[warpgroup].wait(parity);
    using Epilogue =
        std::conditional_t<S::kOutput == OutputOrder::Vectors, VectorFinisher<S, Tail>, Finisher<S, Tail>>;
    if (!S::kSharesSums || gather_parts<S>(args, tile, warp, sums))
      Epilogue(args, shared, parity & (plan.tables - 1), warp, tile.first_column).run(sums);
    barriers.table_empty[warpgroup].arrive();
    parity ^= 1U;
  });
}

template <class S, class Tail>
__global__ void __launch_bounds__(kThreads, 1)
    product(const __grid_constant__ ArgumentsFor<Tail, Arguments> args) {
  constexpr int kConsumerWarps = 8;
  const Shared<S> shared(args.plan);
  Barriers& barriers = shared->barriers;
  if (threadIdx.x < kMostSlots) {
    barriers.x_full[threadIdx.x].init(1);
    barriers.x_empty[threadIdx.x].init(S::kWarpsOnATile);
    barriers.weights_full[threadIdx.x].init(1);
    barriers.weights_empty[threadIdx.x].init(S::kWarpsOnATile);
    if (threadIdx.x < 2) {
      barriers.table_full[threadIdx.x].init(kWarp);
      barriers.table_empty[threadIdx.x].init(kWarpgroup);
      barriers.turn[threadIdx.x].init(4);
    }
    fence_async_proxy();
  } else if (threadIdx.x == kConsumerWarps * kWarp) {
    prefetch_tensor_map(args.x_map);
    prefetch_tensor_map(args.weight_map);
  }
  __syncthreads();

  const int warp = warp_index();
  if (warp >= kConsumerWarps) {
    release_registers<40>();
    wait_for_previous_kernel();
    if (warp < kConsumerWarps + 2) fill_tables(args, shared, warp - kConsumerWarps);
    if (threadIdx.x == (kConsumerWarps + 2) * kWarp) feed(args, shared);
  } else {
    claim_registers<232>();
    consume<S, Tail>(args, shared, warp);
  }
}

}  // namespace fusebench::cuda::sm90::streaming
