// How the box engine tiles a convolution. No CUDA here, so plans are tested on the host.
//
// A cell is one output, or of a transposed convolution one output for each phase. A phase has taps of its
// own, and is an ordinary convolution over the cells. A tile is a box of cells, with as many phases as the
// registers hold; the others, and further channels, are further passes.
//
// x lies in shared memory as planes of slots, a slot being 16 bytes of one place's channels. wgmma reads rows
// in evenly spaced groups of 8 slots, so a line of fewer than 64 cells is cut into segments of 8, each with
// its own halo. With a stride, the places of each remainder lie together.
#pragma once

#include <array>
#include <vector>

#include "kernels/cuda/bound_formula.h"
#include "kernels/cuda/sm90_box_arguments.h"
#include "kernels/cuda/sm90_product_plan.h"

namespace fusebench::cuda::sm90 {

struct BoxTiling {
  int warpgroups, columns;
  int height, width;  // in cells; the depth is what remains
  int blocks_in_an_sm;

  bool operator==(const BoxTiling&) const = default;
};

struct BoxSide {
  int cells, halo, stride, spread;
  int phases;  // in one pass

  [[nodiscard]] int passes() const { return spread / phases; }
  [[nodiscard]] int extent() const { return cells * phases; }
};

struct BoxPlan {
  ProductShape shape;
  Products products;
  BoxTiling tiling;
  std::array<BoxSide, 3> sides;
  int planes;  // With one, a step of wgmma takes two taps.
  int steps;   // of a stage of the weights
  int slots;   // of a plane
  BoxGeometry geometry;
  // The offsets in a filter of each tap's two planes. An odd tap out is given twice, and halved.
  std::vector<std::array<int, 2>> tap_weights;

  [[nodiscard]] bool streams() const { return geometry.resident_stages < geometry.stages; }
  [[nodiscard]] int stage_bytes() const { return 32 * steps * tiling.columns; }
  [[nodiscard]] int chunks() const { return (planes + 1) / 2 / steps; }
  [[nodiscard]] int passes() const { return geometry.column_tiles * sides[0].passes() * sides[1].passes(); }
  [[nodiscard]] int phases() const { return sides[0].phases * sides[1].phases * sides[2].phases; }
  [[nodiscard]] int blocks() const { return 2 * kBoxValues / tiling.columns / phases(); }  // of each phase
  [[nodiscard]] bool unrolls_taps() const {
    return passes() == 1 && !streams() && geometry.stages * steps * blocks() <= 128;
  }
  [[nodiscard]] bool has_whole_lines() const { return geometry.axes[2].boxes.value == 1; }
  [[nodiscard]] int positions() const { return sides[0].extent() * sides[1].extent() * sides[2].extent(); }
  [[nodiscard]] int segment() const { return sides[2].cells < 64 ? 8 : sides[2].cells; }
  [[nodiscard]] int line_slots() const { return sides[2].cells / segment() * (segment() + sides[2].halo); }
  [[nodiscard]] int64_t packed_bytes() const { return int64_t{geometry.stages} * stage_bytes(); }
  [[nodiscard]] int64_t scratch_bytes() const { return packed_bytes() + int64_t{sizeof(WorkCount)}; }
  [[nodiscard]] int shared_bytes() const;
  [[nodiscard]] Stores stores_for(int element_bytes) const;  // to a contiguous result
};

// Empty if the engine cannot run the layer so.
std::optional<BoxPlan> plan_box(const ProductShape& shape, Products products, const BoxTiling& tiling);

// What becomes of the sums, as sm90_box_sink.cuh describes it. Each formula is given one value.
struct BoxSink {
  BoundFormula stored, before;
  Stores stores = Stores::ByPosition;
  BoundOutlet outlet;
  std::array<int, 3> window{1, 1, 1};  // So it is across the channels.
  std::array<bool, 3> is_whole{};
  std::array<int, 3> partials{};
};

}  // namespace fusebench::cuda::sm90
