// The streaming engine: any linear layer or convolution as one matrix product that TMA feeds.
//
// One or two threads fill a ring of x and a ring of weights, a step of the sum at a time, and two warpgroups
// multiply. For a convolution TMA gathers the pixels and supplies the padding. The tensor cores bound large
// layers, L2 those with few channels, and memory those with a short sum. sm90_product_plan.h has the
// geometry.
#pragma once

#include "kernels/cuda/sm90_product_load.cuh"
#include "kernels/cuda/sm90_product_store.cuh"
#include "kernels/cuda/sm90_product_vectors.cuh"

namespace fusebench::cuda::sm90::streaming {

// A warpgroup's way through both rings. For a small tile these instructions take longer than the products.
template <class S>
class Steps {
  // wgmma cannot turn TF32. Such a step must end before the next begins, since it reads the same registers.
  static constexpr bool kThroughRegisters = S::kReadsPlanes && sizeof(typename S::Operand) == 4;

 public:
  __device__ Steps(const ProductPlan& plan, const Shared<S>& shared, int warp)
      : plan_(plan),
        shared_(shared),
        first_row_(S::kTakesTurns ? 0 : warp / 4 * S::kRows),
        first_x_(swizzled_operand<S::kStepBytes>(shared.x(0, 0, first_row_))),
        first_weights_(swizzled_operand<S::kStepBytes>(shared.weights(0, 0))) {}

  __device__ __forceinline__ void wait() {
    shared_->barriers.full[ring_.slot].wait(ring_.parity);
    if constexpr (kThroughRegisters) load_fragments();
  }

  // sums += x weights^T for this step, from the given parts of each.
  __device__ __forceinline__ void multiply(typename S::Sums& sums, int x_part, int weight_part, bool add) {
    // The swizzle follows the address, so an operand may start at any row.
    const int x_rows = (x_slot() * S::kXParts + x_part) * plan_.loaded_rows + tap_ * plan_.tap_rows;
    const int weight_rows = (ring_.slot * S::kWeightParts + weight_part) * S::kColumns;
    const uint64_t x = moved_on(first_x_, x_rows * (S::kStepBytes / 16));
    const uint64_t weights = moved_on(first_weights_, weight_rows * (S::kStepBytes / 16));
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

  // Once the products of the step before are done.
  __device__ __forceinline__ void release_previous() {
    if constexpr (!kThroughRegisters)
      shared_->barriers.empty[previous_slot_].arrive_if(previous_slot_ >= 0 && threadIdx.x % kWarp == 0);
  }

  // The products into `running` may go on into the next step.
  __device__ __forceinline__ void end_step(typename S::Sums& running) {
    previous_slot_ = ring_.slot;
    if constexpr (kThroughRegisters) drain(running);
    ring_.advance(plan_.weight_slots);
    if (S::kSharesTaps && ++tap_ == plan_.steps_per_load) tap_ = 0, x_ring_.advance(plan_.x_slots);
  }

  __device__ __forceinline__ void end_tile(typename S::Sums& running) {
    if constexpr (!kThroughRegisters) drain(running);
    previous_slot_ = -1;
  }

  __device__ __forceinline__ void skip(int loads) {
    x_ring_.skip(loads, plan_.x_slots);
    ring_.skip(loads * S::steps_per_load(plan_), plan_.weight_slots);
  }

 private:
  [[nodiscard]] __device__ int x_slot() const { return S::kSharesTaps ? x_ring_.slot : ring_.slot; }

  __device__ __forceinline__ void drain(typename S::Sums& running) {
    for (auto& block : running) wgmma_wait(block);
    shared_->barriers.empty[previous_slot_].arrive_if(threadIdx.x % kWarp == 0);
  }

  // From boxes of 32 channels x 32 pixels.
  __device__ __forceinline__ void load_fragments() {
    const int lane = threadIdx.x % kWarp;
    const int warp = threadIdx.x / kWarp % 4;
    const auto* box = static_cast<const float*>(shared_.x(x_slot(), 0, first_row_ + warp / 2 * 32));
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
  int first_row_;
  uint64_t first_x_, first_weights_;
  RingCursor ring_, x_ring_;
  int tap_ = 0, previous_slot_ = -1;
  uint32_t fragments_[S::kWeightParts][S::kBlocks][4][4];
};

// These loops test at the bottom: a path round a wgmma would make the compiler wait for each one.
template <class S, class Callback>
__device__ __forceinline__ void multiply_tile(Steps<S>& steps, int count, typename S::Sums& sums,
                                              const Callback& after_last_step) {
  int step = 0;
#pragma unroll 1
  do {
    steps.wait();
    wgmma_fence();
    steps.multiply(sums, 0, 0, step > 0);
    wgmma_commit();
    wgmma_wait_for_all_but_last();
    steps.release_previous();
    steps.end_step(sums);
  } while (++step < count);
  after_last_step();
  steps.end_tile(sums);
}

// The tensor cores truncate as they add. So each step's product of the high parts joins the total in FP32,
// while they work on the two small products, whose sum is kept apart and needs no such care. Those run on
// into the next step, so a step's slots are free once the next one's high product is done.
template <class S, class Callback>
__device__ __forceinline__ void multiply_split_tile(Steps<S>& steps, int count, typename S::Sums& sums,
                                                    const Callback& after_last_step) {
  typename S::Sums high, low;
  for (auto& block : sums) clear(block);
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
    steps.release_previous();
#pragma unroll
    for (int block = 0; block < S::kBlocks; ++block) {
      pin(high[block]);
#pragma unroll
      for (int i = 0; i < S::kColumns / 2; ++i) sums[block][i] += high[block][i];
      pin(sums[block]);
    }
    steps.end_step(low);
  } while (++step < count);
  after_last_step();
  steps.end_tile(low);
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
      multiply_split_tile(steps, tile.loads * S::steps_per_load(plan), sums, pass_turn);
    } else {
      multiply_tile(steps, tile.loads * S::steps_per_load(plan), sums, pass_turn);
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
  const int warp = warp_index();
  if (warp == 0 && is_elected()) {
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      barriers.table_full[i].init(kWarp);
      barriers.table_empty[i].init(kWarpgroup);
      barriers.turn[i].init(4);
    }
  } else if ((warp == 1 || warp == 2) && is_elected()) {
    Barrier(&ring)[kMostSlots] = warp == 1 ? barriers.full : barriers.empty;
#pragma unroll
    for (Barrier& barrier : ring) barrier.init(warp == 1 ? 1 : S::kWarpsOnATile);
    fence_async_proxy();
  } else if (warp == kConsumerWarps && is_elected()) {
    prefetch_tensor_map(args.x_map);
    prefetch_tensor_map(args.weight_map);
  }
  __syncthreads();

  if (warp >= kConsumerWarps) {
    release_registers<40>();
    wait_for_previous_kernel();
    if (warp < kConsumerWarps + 2) {
      fill_tables(args, shared, warp - kConsumerWarps);
    } else if (warp == kConsumerWarps + 2) {
      if (is_elected()) feed<S, true, S::kSharesTaps>(args, shared);
    } else if constexpr (!S::kSharesTaps) {
      if (is_elected()) feed<S, false, true>(args, shared);
    }
  } else {
    claim_registers<232>();
    consume<S, Tail>(args, shared, warp);
  }
}

}  // namespace fusebench::cuda::sm90::streaming
