// What the parts of the streaming engine share: its structure, its arguments and its shared memory.
#pragma once

#include "kernels/cuda/matrix_sink.cuh"
#include "kernels/cuda/sm90_product_plan.h"
#include "kernels/cuda/sm90_wgmma.cuh"

namespace fusebench::cuda::sm90::streaming {

// The parts of a plan that are compiled in. The numbers are those of the enumerators.
template <int kProducts, bool kScales, int kBlockCount, int kColumnCount, bool kTurns, bool kPlanes,
          int kStep, int kOrder, bool kHasParts, bool kHasSharedTaps>
struct Structure {
  static constexpr bool kSplit = Products{kProducts} == Products::Split;
  static constexpr bool kScaled = kScales, kTakesTurns = kTurns, kReadsPlanes = kPlanes,
                        kSharesSums = kHasParts, kSharesTaps = kHasSharedTaps;
  static constexpr int kBlocks = kBlockCount, kColumns = kColumnCount;
  static constexpr int kStepBytes = kStep;
  static constexpr int kRows = 64 * kBlocks;  // of one warpgroup
  static constexpr int kWeightParts = kSplit ? 2 : 1, kXParts = kScaled ? kWeightParts : 1;
  static constexpr int kWarpsOnATile = kTakesTurns ? 4 : 8;
  static constexpr OutputOrder kOutput{kOrder};

  using Half = std::conditional_t<Products{kProducts} == Products::BFloat16, __nv_bfloat16, __half>;
  using Element = std::conditional_t<element_bytes(Products{kProducts}) == 4, float, Half>;
  using Operand = std::conditional_t<kScaled, __half, Element>;
  using Sums = float[kBlocks][kColumns / 2];

  static __device__ int steps_per_load(const ProductPlan& plan) {
    return kSharesTaps ? plan.steps_per_load : 1;
  }
};

constexpr int kThreads = 3 * kWarpgroup;

struct Arguments {
  CUtensorMap x_map, weight_map;
  ProductPlan plan;
  const void* x;  // These two as the caller gave them.
  const void* weight;
  const PackedScale* x_scales;
  const PackedScale* weight_scales;
  float4* partial_sums;
  int* counters;
  void* output;
  epilogue::ChannelValues channel;
  epilogue::Chain<float> chain;
  EngineOperands tail;
};

struct alignas(16) RowEntry {
  int pixel;  // -1 if the row is not stored
  int image;
  float unscale;
  float doubt;  // A scaled sum below its row's and its column's together is recomputed.
};

// What a warpgroup's epilogue needs to know of its rows and columns.
template <class S>
struct TileTable {
  RowEntry rows[S::kRows];
  float bias[S::kColumns], parameter[S::kColumns], unscale[S::kColumns], doubt[S::kColumns];
};

struct Barriers {
  // Of a slot of weights, and with it of the load of x that begins at its step.
  Barrier full[kMostSlots], empty[kMostSlots];
  Barrier table_full[2], table_empty[2], turn[2];
};
static_assert(sizeof(Barriers) <= kBarrierBytes);

// Shared memory holds the ring of weights, the ring of x, and then the rest.
template <class S>
class Shared {
 public:
  struct Rest {
    float staging[2][staging_bytes(S::kOutput) / sizeof(float)];
    Barriers barriers;
    TileTable<S> tables[2][2];  // For even and odd tiles, if the plan has room for both.
  };
  static constexpr int kWeightPartBytes = S::kColumns * S::kStepBytes;

  // Left to itself, the compiler works these addresses out again at each use, from a register that is slow
  // to read.
  __device__ explicit Shared(const ProductPlan& plan) : x_part_bytes_(plan.loaded_rows * S::kStepBytes) {
    extern __shared__ __align__(1024) unsigned char memory[];
    weights_ = same_in_all_lanes(shared_address(memory));
    x_ = same_in_all_lanes(weights_ + plan.weight_slots * S::kWeightParts * kWeightPartBytes);
    rest_ = same_in_all_lanes(x_ + plan.x_slots * S::kXParts * x_part_bytes_);
  }

  [[nodiscard]] __device__ void* weights(int slot, int part) const {
    return __cvta_shared_to_generic(weights_ + (slot * S::kWeightParts + part) * kWeightPartBytes);
  }
  [[nodiscard]] __device__ void* x(int slot, int part, int row) const {
    return __cvta_shared_to_generic(x_ + (slot * S::kXParts + part) * x_part_bytes_ + row * S::kStepBytes);
  }
  [[nodiscard]] __device__ int x_part_bytes() const { return x_part_bytes_; }
  __device__ Rest* operator->() const { return static_cast<Rest*>(__cvta_shared_to_generic(rest_)); }

 private:
  int x_part_bytes_;
  uint32_t weights_, x_, rest_;
};

// Registers cannot be indexed, so this finds a piece by halving, and gives its number to `visit` as a
// constant.
template <int kFirst, int kEnd, class Visitor>
__device__ __forceinline__ void visit_piece(int piece, const Visitor& visit) {
  if constexpr (kEnd - kFirst > 1) {
    constexpr int kMiddle = (kFirst + kEnd) / 2;
    piece < kMiddle ? visit_piece<kFirst, kMiddle>(piece, visit) : visit_piece<kMiddle, kEnd>(piece, visit);
  } else {
    visit.template operator()<kFirst>();
  }
}

// Visits this block's tiles, and says which warpgroup's turn each would be.
template <class Visitor>
__device__ __forceinline__ void for_each_tile(const ProductPlan& plan, const Visitor& visit) {
  int turn = 0;
#pragma unroll 1
  for (int index = blockIdx.x; index < plan.tiles(); index += gridDim.x) {
    visit(plan.tile(index), turn);
    turn ^= 1;
  }
}

}  // namespace fusebench::cuda::sm90::streaming
