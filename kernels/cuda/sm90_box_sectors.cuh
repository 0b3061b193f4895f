// Keeps the box engine's stores from waiting for memory.
//
// A store of part of a 32-byte sector makes L2 fetch the rest, unless it has the sector. Where lines are not
// aligned, that halves the speed. So before a tile is stored, each sector that a warp's run ends in is written
// whole, with anything, if all of it is still to be written by this block.
#pragma once

#include "kernels/cuda/sm90_box_state.cuh"

namespace fusebench::cuda::sm90::boxed {

// The output's lines must follow one another, and they and the box must be at least two sectors wide.
template <class S, class Output>
class SectorPrimer {
  static constexpr int kReach = kSectorBytes / sizeof(typename Output::Element) - 1;
  static constexpr int kRun = S::X::kExtent < kWarp ? S::X::kExtent : kWarp;
  static constexpr int kRuns = S::kPositions / kRun;

 public:
  // `boxes_left` includes this one.
  __device__ SectorPrimer(const BoxArguments& args, const Tile& tile, int boxes_left)
      : args_(args), axes_(args.geometry.axes), tile_(tile), boxes_left_(boxes_left) {}

  // A pair of threads takes one end of a run, in some of the channels.
  __device__ __forceinline__ void run() const {
    constexpr int kPairs = S::kThreads / 2;
    constexpr int kTeam = kPairs > 2 * kRuns ? kPairs / (2 * kRuns) : 1;
#pragma unroll 1
    for (uint32_t item = threadIdx.x / 2; item < 2 * kRuns * kTeam; item += kPairs) {
      const bool is_start = item / kTeam >= kRuns;
      const Position first = Position::in_box(item / kTeam % kRuns * kRun, S::Y::kExtent, S::X::kExtent);
      int place[kBoxDimensions] = {tile_.image};
      bool exists = !is_start || first.along[2] == 0;
      S::for_each_side([&]<class Side>(Side, int a) {
        place[2 + a] = tile_.origin<Side>(a) + first.along[a] * Side::kPasses;
        exists = exists && place[2 + a] < axes_[a].out;
      });
      if (!is_start) place[4] = min(place[4] + kRun, axes_[2].out);
      if (!exists || !is_free_around(place[3], place[4], is_start)) continue;
#pragma unroll
      for (int column = 0; column < S::kColumns; column += kTeam) {
        place[1] = tile_.first_channel + column + item % kTeam;
        const auto address = reinterpret_cast<uint64_t>(Output::template at<int64_t>(args_.stored.writes[0], place));
        const float anything[4] = {};
        store_four_if(address % kSectorBytes != 0 && place[1] < args_.geometry.out_channels,
                      reinterpret_cast<float*>(address / kSectorBytes * kSectorBytes) + threadIdx.x % 2 * 4, anything);
      }
    }
  }

 private:
  // How many passes after this one the place is stored, or less than zero if that is earlier or by another block.
  [[nodiscard]] __device__ int passes_until(uint32_t y, uint32_t x) const {
    const int boxes = (static_cast<int>(y / (S::Y::kCells * S::Y::kSpread)) - tile_.box[1]) * axes_[2].boxes.value +
                      static_cast<int>(x / S::X::kExtent) - tile_.box[2];
    return boxes < boxes_left_ ? boxes * S::Y::kPasses + static_cast<int>(y % S::Y::kPasses) - tile_.pass[1] : -1;
  }

  // A run's start is left to the run before it, unless that comes later.
  [[nodiscard]] __device__ bool is_free_around(int y, int x, bool is_start) const {
    const int width = axes_[2].out;
    const int above = x < kReach ? y - 1 : y, below = x + kReach > width ? y + 1 : y;
    return above >= 0 && below < axes_[1].out &&
           passes_until(above, x - kReach + (y - above) * width) >= (is_start ? 1 : 0) &&
           passes_until(below, x + kReach - 1 - (below - y) * width) >= 0 &&
           (above == below || passes_until(above, width - 1) >= 0);
  }

  const BoxArguments& args_;
  const BoxAxis (&axes_)[3];
  const Tile& tile_;
  int boxes_left_;
};

}  // namespace fusebench::cuda::sm90::boxed
