// What the parts of the convolution engine share: its types by precision, its arguments, its shared memory.
#pragma once

#include "kernels/cuda/sm90_conv_plan.h"
#include "kernels/cuda/sm90_scaling.cuh"
#include "kernels/cuda/tails.cuh"

namespace fusebench::cuda::sm90 {

template <Products kProducts>
struct ConvTraits {
  static constexpr bool kSplit = kProducts == Products::Split;
  static constexpr bool kScaled = kSplit || kProducts == Products::Tf32;
  static constexpr bool kMayOverlap = kProducts == Products::Tf32;
  // Blocks then take the next tile that is free. With split products the results would show which had which.
  static constexpr bool kSharesTiles = !kSplit;
  using Operand = std::conditional_t<kProducts == Products::BFloat16, __nv_bfloat16, __half>;
  using Element = std::conditional_t<kScaled, float, Operand>;
  using Bits = std::conditional_t<kScaled, uint32_t, uint16_t>;

  static constexpr int kFloorExponent = kSplit ? kSplitFloorExponent : kSingleFloorExponent;
  static constexpr int kConsumers = consumer_warpgroups(kProducts);
  static constexpr int kProducers = 2;
  static constexpr int kConsumerRegisters = kSplit ? 184 : 120;
  static constexpr int kProducerRegisters = kSplit ? 72 : 56;
  static constexpr int kThreads = (kConsumers + kProducers) * kWarpgroup;
};

template <class Element>
struct ConvArguments {
  ConvPlan plan;
  const Element* x;
  const Element* weight;
  unsigned char* packed_weights;
  WorkCount* counts;  // one for each group
  Element* output;
  float doubt_below;  // For sums that involve a wide tile or weight row.
  epilogue::ChannelValues channel;
  epilogue::Chain<float> chain;
  EngineOperands tail;
};

struct TileInfo {
  TileOrigin origin;
  float unscale;
  float share_of_top;  // How much smaller its scaled values are than they could be.
  float doubt_below;
  bool may_give_false_nan;
};

// In place of the image, after the last tile.
constexpr int kNoImage = -1;

// In place of doubt_below, for a weight row or a tile that is exact whatever it meets.
constexpr float kNoDoubt = -1;

// The start of shared memory. The staging areas, the resident weights and the tile buffers follow.
struct ConvControl {
  Barrier weights_ready, full[kMaxBuffers], empty[kMaxBuffers];
  TileInfo tiles[kMaxBuffers];
  Range ranges[2][8];
  int next_tiles[2];
};
static_assert(sizeof(ConvControl) <= kControlBytes);

template <class Traits>
struct ConvShared {
  static constexpr int kWeightsOffset =
      kControlBytes + Traits::kConsumers * 4 * kStagingFloats * sizeof(float);

  static __device__ __forceinline__ unsigned char* at(int offset) {
    extern __shared__ __align__(128) unsigned char conv_memory[];
    return conv_memory + offset;
  }
  static __device__ __forceinline__ ConvControl& control() { return *reinterpret_cast<ConvControl*>(at(0)); }
  static __device__ __forceinline__ float* staging(int warp) {
    return reinterpret_cast<float*>(at(kControlBytes)) + warp * kStagingFloats;
  }
  // [part][tap][channel / 8][row][channel % 8]
  static __device__ __forceinline__ unsigned char* weights(const ConvPlan& plan, int resident_block) {
    return at(kWeightsOffset + resident_block * plan.block_bytes);
  }
  static __device__ __forceinline__ const RowInfo* rows(const ConvPlan& plan, int resident_block) {
    return reinterpret_cast<const RowInfo*>(weights(plan, resident_block + 1)) - kBlockRows;
  }
  // [part][channel / 8][position][channel % 8]
  static __device__ __forceinline__ uint4* tile(const ConvPlan& plan, int buffer) {
    return reinterpret_cast<uint4*>(weights(plan, plan.resident_blocks) + buffer * plan.tile_bytes);
  }
};

// The grid is two-dimensional: x picks the resident weights, y the tiles.
__device__ __forceinline__ int first_resident_block(const ConvPlan& plan) {
  return blockIdx.x * plan.resident_blocks;
}

}  // namespace fusebench::cuda::sm90
