// Keeps the box engine's stores from waiting for memory.
//
// A store of part of a 32-byte sector makes L2 fetch the rest, unless it has the sector, and one such store in
// a kilobyte costs a third of the speed. So a run of outputs is stored from a sector's start. Where it ends inside
// a sector whose rest this block will store later, it fills that with anything.
#pragma once

#include "kernels/cuda/sm90_box_state.cuh"

namespace fusebench::cuda::sm90::boxed {

// Lines and boxes must be at least two sectors wide.
template <class S, int kSectorValues>
class LaterStores {
  static constexpr int kReach = kSectorValues - 1;

 public:
  __device__ LaterStores(const BoxGeometry& geometry, const Tile& tile) : axes_(geometry.axes), tile_(tile) {}

  [[nodiscard]] __device__ bool cover_before(int y, int x) const {
    return x == 0 && y > 0 && is_later(y - 1, axes_[2].out - kReach) && is_later(y - 1, axes_[2].out - 1);
  }

  [[nodiscard]] __device__ bool cover_from(int y, int x) const {
    const int width = axes_[2].out;
    if (x < width && !is_later(y, min(x + kReach, width) - 1)) return false;
    return x + kReach <= width || (y + 1 < axes_[1].out && is_later(y + 1, 0));
  }

 private:
  [[nodiscard]] __device__ bool is_later(uint32_t y, uint32_t x) const {
    const int boxes = (static_cast<int>(y / (S::Y::kCells * S::Y::kSpread)) - tile_.box[1]) * axes_[2].boxes.value +
                      static_cast<int>(x / S::X::kExtent) - tile_.box[2];
    return boxes <= tile_.boxes_after && boxes * S::Y::kPasses + static_cast<int>(y % S::Y::kPasses) > tile_.pass[1];
  }

  const BoxAxis (&axes_)[3];
  const Tile& tile_;
};

}  // namespace fusebench::cuda::sm90::boxed
