// How the convolution engine tiles a problem. No CUDA here, so the index arithmetic is tested on the host.
//
// Both kinds of convolution become one stride-1 correlation over a grid of cells. For an ordinary one a cell
// is an output pixel. For a transposed one of stride 2 it is 2 x 2 output pixels, which all read the same
// inputs, each through every other weight.
//
// The grid is cut into vertical strips, and a strip with its halo is numbered row by row. In that numbering a
// tap is a constant offset, so one tile of input in shared memory serves every tap as it stands.
#pragma once

#include <optional>

#include "kernels/cuda/sm90_products.h"
#include "kernels/epilogue/pass.h"

namespace fusebench::cuda::sm90 {

// An ordinary convolution has stride 1 and a transposed one stride 2. Tensors are dense NCHW.
struct ConvShape {
  bool transposed;
  int64_t batch, in_channels, height, width;
  int64_t out_channels, out_height, out_width;
  int64_t kernel_height, kernel_width, pad_height, pad_width;
};

// A unit of work is one block of 64 weight rows times 128 positions.
constexpr int kBlockRows = 64;
constexpr int kUnitPositions = 128;
constexpr int kPieceRows = 4;
constexpr int kStagingRowFloats = kUnitPositions + 8;  // padded against bank conflicts
constexpr int kStagingFloats = kPieceRows * kStagingRowFloats;
// Memory is written in sectors of this many floats. Writing part of one costs several times as much as a
// whole, so neighbouring units and strips may overlap, and the one that holds a sector's start stores it.
constexpr int kSector = 8;
// A producer warp loads 32 positions of this many channels at once, to keep enough bytes in flight.
constexpr int kLoadChannels = 32;
constexpr int kMaxBuffers = 4;
constexpr int kControlBytes = 512;

// Split products keep two sets of accumulators, which leaves registers for fewer warpgroups.
constexpr int consumer_warpgroups(Products products) { return products == Products::Split ? 2 : 3; }
constexpr int operand_parts(Products products) { return products == Products::Split ? 2 : 1; }

// What the engine keeps about a weight row.
struct alignas(16) RowInfo {
  float unscale;
  float doubt_below;  // Smaller sums are recomputed.
  float bias;
  float parameter;
};

struct Pixel {
  int y, x;
};

struct TileOrigin {
  int image, first_column, first_position;
};

FUSEBENCH_INLINE int larger(int a, int b) { return a > b ? a : b; }
FUSEBENCH_INLINE int smaller(int a, int b) { return a < b ? a : b; }

struct ConvPlan {
  bool transposed;
  int in_channels, height, width, out_channels, out_height, out_width;
  int kernel_height, kernel_width, pad_height, pad_width;

  int taps_down, taps_across;
  int padded_channels;
  int slices, slices_reciprocal;  // Of kLoadChannels; the reciprocal has 16 bits after the point.
  int blocks;
  int block_bytes;      // A block's weights, then its RowInfo.
  int resident_blocks;  // Each thread block holds this many for its whole life. A power of two.

  int strips, strip_stride, strip_width, pitch;  // Strips start strip_stride cells apart.
  uint32_t pitch_reciprocal;
  int strip_positions, tiles_per_strip, tiles;
  int unit_stride;     // Units start this many positions apart, and share the rest with their neighbours.
  int tile_chunks;     // A tile computes this many units' positions,
  int tile_positions;  // and loads this many positions.
  int tile_bytes, buffers;

  [[nodiscard]] FUSEBENCH_INLINE int groups() const { return blocks / resident_blocks; }
  [[nodiscard]] FUSEBENCH_INLINE int units() const { return resident_blocks * tile_chunks; }  // of a tile

  // Neighbouring strips run at the same time, so that their halos and partial stores meet in L2.
  [[nodiscard]] FUSEBENCH_INLINE TileOrigin origin(int tile) const {
    const int band = tile / strips;
    return {band / tiles_per_strip, tile % strips * strip_stride,
            band % tiles_per_strip * tile_chunks * unit_stride};
  }

  [[nodiscard]] FUSEBENCH_INLINE Pixel cell_in_strip(int position) const {
    const auto row =
        static_cast<int>(static_cast<uint64_t>(static_cast<uint32_t>(position)) * pitch_reciprocal >> 32U);
    return {row, position - row * pitch};
  }

  // The input that a position holds. It may lie in the padding.
  [[nodiscard]] FUSEBENCH_INLINE Pixel input_pixel(int first_column, int position) const {
    const Pixel cell = cell_in_strip(position);
    const int top = transposed ? taps_down - 1 - pad_height / 2 : pad_height;
    const int left = transposed ? taps_across - 1 - pad_width / 2 : pad_width;
    return {cell.y - top, first_column + cell.x - left};
  }

  // The output that a position yields in the given phase. One in the halo yields none, and is put outside.
  template <bool kTransposed>
  [[nodiscard]] FUSEBENCH_INLINE Pixel output_pixel(int first_column, int position, Pixel phase) const {
    const Pixel cell = cell_in_strip(position);
    const int column = cell.x < strip_width ? first_column + cell.x : -1;
    if (!kTransposed) return {cell.y, column};
    return {2 * cell.y + phase.y - (pad_height & 1), 2 * column + phase.x - (pad_width & 1)};
  }

  [[nodiscard]] FUSEBENCH_INLINE bool in_input(Pixel pixel) const {
    return static_cast<unsigned>(pixel.y) < static_cast<unsigned>(height) &&
           static_cast<unsigned>(pixel.x) < static_cast<unsigned>(width);
  }

  [[nodiscard]] FUSEBENCH_INLINE bool in_output(Pixel pixel) const {
    const bool in_rows = static_cast<unsigned>(pixel.y) < static_cast<unsigned>(out_height);
    const bool in_columns = static_cast<unsigned>(pixel.x) < static_cast<unsigned>(out_width);
    return in_rows && in_columns;
  }

  // Whether a unit stores its output `out`, which is pixel `index` of its run. That depends on where the
  // channel starts within a sector: bit k is the answer for k elements.
  template <bool kTransposed>
  [[nodiscard]] FUSEBENCH_INLINE uint32_t store_mask(int first_column, int first_position, int index,
                                                     Pixel out) const {
    constexpr int kPhases = kTransposed ? 2 : 1;
    const int in_strip = out.x + (kTransposed ? pad_width & 1 : 0) - kPhases * first_column;
    // The pixel is ours if its place in its sector is above `later` and at most `earlier`.
    int later = larger(index - kPhases * unit_stride, -1);
    int earlier = first_position > 0 && unit_stride < kUnitPositions ? index : kSector;
    if (strip_stride < strip_width) {
      if (first_column < (strips - 1) * strip_stride)
        later = larger(later, in_strip - kPhases * strip_stride);
      if (first_column > 0) earlier = smaller(earlier, in_strip);
    }
    const uint32_t places =
        (~0U << smaller(later + 1, kSector)) & ((2U << smaller(earlier, kSector - 1)) - 1);
    return places * 0x101U >> (static_cast<uint32_t>(out.y * out_width + out.x) % kSector);
  }

  // A transposed block is 32 channels in one row phase and both column phases.
  [[nodiscard]] FUSEBENCH_INLINE int channel(int block, int row) const {
    return transposed ? block / 2 * 32 + row / 2 : block * kBlockRows + row;
  }

  [[nodiscard]] FUSEBENCH_INLINE Pixel phase(int block, int row) const {
    return transposed ? Pixel{block % 2, row % 2} : Pixel{0, 0};
  }

  // The weight that a tap uses. With an odd transposed kernel it may lie past the end, and is then zero.
  [[nodiscard]] FUSEBENCH_INLINE Pixel kernel_pixel(Pixel tap, Pixel phase) const {
    if (!transposed) return tap;
    return {phase.y + 2 * (taps_down - 1 - tap.y), phase.x + 2 * (taps_across - 1 - tap.x)};
  }

  [[nodiscard]] FUSEBENCH_INLINE int64_t weight_index(int out_channel, int in_channel, Pixel pixel) const {
    const int64_t filter = transposed ? int64_t{in_channel} * out_channels + out_channel
                                      : int64_t{out_channel} * in_channels + in_channel;
    return (filter * kernel_height + pixel.y) * kernel_width + pixel.x;
  }
};

struct Tiling {
  int resident_blocks, tile_chunks, strips;
  bool units_overlap = false, strips_overlap = false;  // For Products::Tf32 only.
};

// Empty if that tiling does not fit in shared memory.
std::optional<ConvPlan> plan_convolution(const ConvShape& shape, Products products, const Tiling& tiling);

// The cheapest tiling. Empty if the engine does not take the shape.
std::optional<ConvPlan> plan_convolution(const ConvShape& shape, Products products);

// Whether the engine beats cuDNN's product and one pass, if it takes the shape.
bool convolution_pays(const ConvShape& shape, Products products);

double convolution_us(const ConvPlan& plan, Products products);

int shared_bytes(const ConvPlan& plan, Products products);

inline int64_t packed_bytes(const ConvPlan& plan) { return int64_t{plan.blocks} * plan.block_bytes; }
inline int64_t scratch_bytes(const ConvPlan& plan) {
  return packed_bytes(plan) + plan.groups() * int64_t{sizeof(WorkCount)};
}

}  // namespace fusebench::cuda::sm90
