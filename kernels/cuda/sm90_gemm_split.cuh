// FP32-accurate GEMM from three FP16 products: high * high + high * low + low * high.
//
// A block computes the transpose of a 128 x 128 output tile, so that the weights are wgmma's register
// operand: they arrive as FP32, once, and are scaled and split on their way from shared memory to the tensor
// cores. Only x is split beforehand. Two blocks form a cluster and share their x tiles by multicast.
//
// One warpgroup feeds two rings with TMA. The other two take 64 weight rows each: while one multiplies 64 of
// K, the other splits its next weights, and now and then adds its product to its FP32 total (the tensor cores
// truncate as they add). The GPU's power bounds it, or at a batch of 128 the reading of the weights.
#pragma once

#include "kernels/cuda/sm90_gemm_split_weights.cuh"
#include "kernels/cuda/sm90_gemm_tiles.cuh"

namespace fusebench::cuda::sm90::splitting {

constexpr int kTile = 128;
constexpr int kStep = 64;
constexpr int kWeightSlots = 4;
constexpr int kXSlots = 3;
constexpr int kConsumerWarps = 8;
constexpr int kThreads = 3 * kWarpgroup;

// Each term with a value below the floor is off by at most 2^-25 * 2^15. Returns the scaled sum below which
// that many such errors could come to more than 2^-22 of it.
__device__ __forceinline__ float split_doubt(float terms) { return 0x1p12F * sqrtf(terms); }

struct alignas(16) RowScale {
  float unscale, doubt;
  uint32_t largest;
};

// Whether a sum is right without a second look. `least` is the magnitude from which tiny values cannot
// matter. An infinity in x is carried by the low part alone, so it meets only the weight's high part, and the
// product has the right sign unless that was flushed to zero.
__device__ __forceinline__ bool is_trusted(float sum, float least, uint32_t x_range, uint32_t weight_range,
                                           bool weights_are_wide) {
  const uint32_t larger = max(x_range, weight_range);
  const bool is_infinite = fabsf(sum) == INFINITY;
  const bool if_finite = (min(x_range, weight_range) == 0) | ((fabsf(sum) >= least) & !is_infinite);
  const bool if_not =
      (larger > kInfiniteRange) | ((weight_range < kInfiniteRange) & (is_infinite | !weights_are_wide));
  return larger < kInfiniteRange ? if_finite : if_not;
}

struct Shared {
  float4 weights[kWeightSlots][2][kTile][8];  // Two boxes of 32 of K.
  __half x[kXSlots][2][kTile][kStep];         // High and low parts.
  Barrier weights_full[kWeightSlots], weights_empty[kWeightSlots], x_full[kXSlots], x_empty[kXSlots];
};

struct Arguments {
  CUtensorMap weight_map, x_map;
  TileGrid<kTile, 2 * kTile> tiles;
  const float* x;
  const float* weight;
  const RowScale* x_scales;
  float* output;
  int64_t x_stride, weight_stride;
  int batch, features, depth, steps;
  int steps_per_product;  // The tensor cores add up so many by themselves.
  epilogue::ChannelValues channel;
  epilogue::Chain<float> chain;
  EngineOperands tail;
};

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

// The slow path: one output as a plain FP32 dot product, by a whole warp.
__device__ __forceinline__ float exact_product(const Arguments& args, int sample, int feature) {
  const float* x = args.x + sample * args.x_stride;
  const float* weight = args.weight + feature * args.weight_stride;
  const int lane = threadIdx.x % kWarp;
  // The rest of the cluster waits for this warp, so keep many loads in flight.
  constexpr int kBatch = 8;
  const int quads = args.depth / 4;
  if (lane < 2) prefetch_to_l2(reinterpret_cast<const char*>(lane == 0 ? x : weight), quads * 16);
  float4 sums{};
#pragma unroll 1
  for (int first = lane; first - lane < quads; first += kBatch * kWarp) {
    float4 a[kBatch] = {}, b[kBatch] = {};
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      if (first + i * kWarp >= quads) continue;
      a[i] = __ldg(reinterpret_cast<const float4*>(x) + first + i * kWarp);
      b[i] = __ldg(reinterpret_cast<const float4*>(weight) + first + i * kWarp);
    }
    __syncwarp();  // or the compiler would put each load off until its use
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      sums = {fmaf(a[i].x, b[i].x, sums.x), fmaf(a[i].y, b[i].y, sums.y), fmaf(a[i].z, b[i].z, sums.z),
              fmaf(a[i].w, b[i].w, sums.w)};
    }
  }
  if (const int k = args.depth / 4 * 4 + lane; k < args.depth) sums.x = fmaf(x[k], weight[k], sums.x);
  float sum = (sums.x + sums.y) + (sums.z + sums.w);
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_xor_sync(kAllLanes, sum, distance);
  return sum;
}

// Unscales the totals, repairs those in doubt, runs the epilogue and stores. It works on 16 values at a time
// in a loop, so that the code of the stages is there once.
template <class Tail>
__device__ __forceinline__ void finish_tile(const Arguments& args, Accumulator& total,
                                            const WeightRow (&rows)[2], int first_sample, int first_feature) {
  constexpr int kBatch = 16;
  const auto sample_offset = [](int i) { return i / 4 * 8 + i % 2; };
  const auto half = [](int i) { return i / 2 % 2; };
  prefetch_to_l1(args.x_scales + first_sample + threadIdx.x % kWarp / 4 * 16);
  prefetch_to_l1(args.x_scales + first_sample + threadIdx.x % kWarp / 4 * 16 + 8);
  float bias[2], parameter[2], unit[2], doubt[2];
  uint32_t largest[2];
#pragma unroll
  for (int h = 0; h < 2; ++h) {
    const int feature = min(first_feature + 8 * h, args.features - 1);
    bias[h] = args.channel.bias_of<float>(feature);
    parameter[h] = args.channel.parameter_of<float>(feature);
    largest[h] = max(rows[h].largest_range, __shfl_xor_sync(kAllLanes, rows[h].largest_range, 1));
    largest[h] = max(largest[h], __shfl_xor_sync(kAllLanes, largest[h], 2));
    unit[h] = power_of_two(-Range{.largest = largest[h]}.shift());
    int wide_steps = rows[h].wide_steps + __shfl_xor_sync(kAllLanes, rows[h].wide_steps, 1);
    wide_steps += __shfl_xor_sync(kAllLanes, wide_steps, 2);
    doubt[h] = split_doubt(16.0F * static_cast<float>(wide_steps));
  }

#pragma unroll 1
  for (int part = 0; part < kAccumulators / kBatch; ++part, first_sample += 32) {
    const auto inside = [&](int i) {
      return first_sample + sample_offset(i) < args.batch && first_feature + 8 * half(i) < args.features;
    };
    float values[kBatch];
    RowScale scales[kBatch / 2];
#pragma unroll
    for (int i = 0; i < kBatch / 2; ++i) scales[i] = args.x_scales[first_sample + i / 2 * 8 + i % 2];
    uint32_t in_doubt = 0;
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const RowScale& x = scales[i / 4 * 2 + i % 2];
      const bool trusted = is_trusted(total[i], (doubt[half(i)] + x.doubt) * unit[half(i)], x.largest,
                                      largest[half(i)], doubt[half(i)] > 0);
      if (!trusted && inside(i)) in_doubt |= 1U << i;
      values[i] = total[i] * x.unscale;
    }
    while (const uint32_t lanes = __ballot_sync(kAllLanes, in_doubt != 0)) {
      const int owner = __ffs(lanes) - 1;
      const int which = __ffs(in_doubt) - 1;
      const float exact =
          exact_product(args, __shfl_sync(kAllLanes, first_sample + sample_offset(which), owner),
                        __shfl_sync(kAllLanes, first_feature + 8 * half(which), owner));
      if (threadIdx.x % kWarp == owner) {
        in_doubt &= in_doubt - 1;
#pragma unroll
        for (int i = 0; i < kBatch; ++i) values[i] = i == which ? exact : values[i];
      }
    }
#pragma unroll
    for (int i = 0; i < kBatch; ++i) values[i] += bias[half(i)];
    Tail::apply(
        args, values, [&](int i) { return parameter[half(i)]; },
        [&](int i) { return place_in(args, first_sample + sample_offset(i), first_feature + 8 * half(i)); });
    float* output = args.output + static_cast<int64_t>(first_sample) * args.features + first_feature;
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      if (inside(i)) output[static_cast<int64_t>(sample_offset(i)) * args.features + 8 * half(i)] = values[i];
    }
#pragma unroll
    for (int i = 0; i + kBatch < kAccumulators; ++i) total[i] = total[i + kBatch];
  }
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
    const auto load_weights = [&](bool have_arrived) {
      if (!have_arrived) shared.weights_full[weight_ring.slot].wait(weight_ring.parity);
      rows[0].load(shared.weights[weight_ring.slot], row);
      rows[1].load(shared.weights[weight_ring.slot], row + 8);
    };
    const auto add_product = [&] {
      const float unscale[2] = {power_of_two(-rows[0].shift), power_of_two(-rows[1].shift)};
#pragma unroll
      for (int i = 0; i < kAccumulators; ++i) total[i] = fmaf(product[i], unscale[i / 2 % 2], total[i]);
    };

    load_weights(false);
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
      const bool is_last = step + 1 == args.steps;
      if (!has_x) shared.x_full[x_ring.slot].wait(x_ring.parity);
      pin(product);
      wgmma_fence();
      // The small products go first, while the sum that they are truncated against is smaller.
#pragma unroll
      for (int k = 0; k < 4; ++k) {
        wgmma<__half>(product, weights.low[k], moved_on(x_high, 2 * k), k > 0 || steps_in_product > 0);
        wgmma<__half>(product, weights.high[k], moved_on(x_low, 2 * k), true);
      }
#pragma unroll
      for (int k = 0; k < 4; ++k) wgmma<__half>(product, weights.high[k], moved_on(x_high, 2 * k), true);
      wgmma_commit();

      // Not before the weights were used: an arrival can overtake the loads before it.
      __syncwarp();
      if (lane == 0) shared.weights_empty[weight_ring.slot].arrive();
      weight_ring = next;
      if (!is_last) load_weights(has_weights);
      wgmma_wait(product);
      if (lane < 2) shared.x_empty[x_ring.slot].arrive_in_block(lane);
      if (++steps_in_product == args.steps_per_product || is_last) {
        add_product();
        steps_in_product = 0;
      }
    }
    wait_for_previous_kernel();
    finish_tile<Tail>(args, total, rows, tile.first_sample + lane % 4 * 2, tile.first_feature + row);
  });
}

template <class Tail>
__global__ void __cluster_dims__(2, 1, 1) __launch_bounds__(kThreads, 1)
    gemm(const __grid_constant__ Arguments args) {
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
    release_registers<40>();
    if (threadIdx.x == kConsumerWarps * kWarp) {
      feed_weights(args, shared);
    } else if (threadIdx.x == (kConsumerWarps + 1) * kWarp) {
      wait_for_previous_kernel();
      feed_x(args, shared);
    }
    leave_cluster();
  } else {
    claim_registers<232>();
    consume<Tail>(args, shared, warp);
    leave_cluster();
  }
}

}  // namespace fusebench::cuda::sm90::splitting
