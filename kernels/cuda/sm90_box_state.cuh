// What the parts of the box engine share: its structure, and where a tile lies.
#pragma once

#include "kernels/cuda/formula.cuh"
#include "kernels/cuda/sm90_box_arguments.h"
#include "kernels/cuda/sm90_wgmma.cuh"

namespace fusebench::cuda::sm90::boxed {

// As BoxSide of sm90_box_plan.h.
template <int kCellCount, int kHaloSize, int kStrideSize, int kSpreadSize, int kPhaseCount>
struct Side {
  static constexpr int kCells = kCellCount, kHalo = kHaloSize, kStride = kStrideSize, kSpread = kSpreadSize;
  static constexpr int kPhases = kPhaseCount, kPasses = kSpread / kPhases, kExtent = kCells * kPhases;
  static constexpr int kSlots = kCells + kHalo;
};

// With `kTapCounts`, one for each phase, the loops over the taps are unrolled.
template <int kProducts, int kWarpgroups, int kColumnCount, int kPlaneCount, int kStepCount, bool kStreaming,
          class ZSide, class YSide, class XSide, int... kTapCounts>
struct Structure {
  using Z = ZSide;
  using Y = YSide;
  using X = XSide;
  using Element =
      std::conditional_t<Products{kProducts} == Products::Tf32, float,
                         std::conditional_t<Products{kProducts} == Products::Float16, __half, __nv_bfloat16>>;

  static constexpr int kThreads = kWarpgroups * kWarpgroup, kBlocksInAnSm = 4 / kWarpgroups;
  static constexpr int kColumns = kColumnCount, kPlanes = kPlaneCount, kSteps = kStepCount;
  static constexpr bool kStreams = kStreaming;
  static constexpr int kChunks = (kPlanes + 1) / 2 / kSteps;
  static constexpr int kStageUnits = 2 * kSteps * kColumns;  // of 16 bytes
  static constexpr int kPhases = Z::kPhases * Y::kPhases * X::kPhases;
  static constexpr int kBlocks = 2 * kBoxValues / kColumns / kPhases;
  using Sums = float[kPhases][kBlocks][kColumns / 2];

  static constexpr int kSegment = X::kCells < 64 ? 8 : X::kCells, kSegmentSlots = kSegment + X::kHalo;
  static constexpr int kLineSlots = X::kCells / kSegment * kSegmentSlots;
  static constexpr int kSlots = Z::kStride * Y::kStride * X::kStride * Z::kSlots * Y::kSlots * kLineSlots;
  static constexpr int kPositions = Z::kExtent * Y::kExtent * X::kExtent;
  static constexpr int kPitch = kPositions + kStagingPadding;
  static constexpr int kAreaUnits =
      kPlanes * kSlots > kColumns* kPitch / 4 ? kPlanes* kSlots : kColumns* kPitch / 4;

  static constexpr bool kKnowsTaps = sizeof...(kTapCounts) > 0;
  static __device__ constexpr int first_tap(int phase) {
    int first = 0;
    ((first += phase-- > 0 ? kTapCounts : 0), ...);
    return first;
  }

  // These two are sums over the bits of `cell`, so the compiler can be given its known bits apart.
  static __device__ constexpr int slot_of(uint32_t cell) {
    const uint32_t line = cell / X::kCells, x = cell % X::kCells;
    return (line / Y::kCells * Y::kSlots + line % Y::kCells) * kLineSlots + x / kSegment * kSegmentSlots +
           x % kSegment;
  }
  static __device__ constexpr int position_of(uint32_t cell, int phase = 0) {
    const uint32_t line = cell / X::kCells;
    const int z = line / Y::kCells * Z::kPhases + phase / X::kPhases / Y::kPhases;
    const int y = line % Y::kCells * Y::kPhases + phase / X::kPhases % Y::kPhases;
    return (z * Y::kExtent + y) * X::kExtent + cell % X::kCells * X::kPhases + phase % X::kPhases;
  }

  template <class Visitor>
  static __device__ __forceinline__ void for_each_side(const Visitor& visit) {
    visit(Z{}, 0), visit(Y{}, 1), visit(X{}, 2);
  }
};

template <class S>
struct Shared {
  Barrier full[kMostBoxStages], empty[kMostBoxStages];
  int next_box;
  alignas(16) float bias[S::kColumns];
  float operands[kMostReads][S::kColumns];  // those that are the same all over a channel
  // The planes of x, and once they are multiplied, the sums.
  union alignas(16) {
    uint4 planes[S::kAreaUnits];
    float staging[4 * S::kAreaUnits];
  };
  uint4 weights[1];  // and on
};

struct Position {
  int along[3];

  // The `index`th of a box of that height and width.
  static __device__ constexpr Position in_box(uint32_t index, uint32_t height, uint32_t width) {
    return {{static_cast<int>(index / width / height), static_cast<int>(index / width % height),
             static_cast<int>(index % width)}};
  }
  __device__ constexpr Position operator+(const Position& other) const {
    return {{along[0] + other.along[0], along[1] + other.along[1], along[2] + other.along[2]}};
  }
};

struct Tile {
  int image, first_channel;
  int box[3], pass[3];

  // Its first place in the result.
  template <class Side>
  [[nodiscard]] __device__ int origin(int axis) const {
    return box[axis] * (Side::kCells * Side::kSpread) + pass[axis];
  }
};

}  // namespace fusebench::cuda::sm90::boxed
