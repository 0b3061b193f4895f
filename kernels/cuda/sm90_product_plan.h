// How the streaming engine tiles a layer. No CUDA here, so plans are tested on the host.
//
// Every layer is one matrix product: a row for each output pixel, a column for each output channel, and a sum
// over taps and input channels. A linear layer is a convolution of images that have one pixel. Rows are
// numbered through the whole batch, so a tile may span images, and the sum streams through in steps, so any
// number of channels fits.
#pragma once

#include "kernels/cuda/divisor.h"
#include "kernels/cuda/sm90_products.h"
#include "kernels/epilogue/pass.h"

namespace fusebench::cuda::sm90 {

// One spatial dimension. Strides are in elements, and a weight's may be negative.
struct Axis {
  int size = 1, out = 1, kernel = 1, stride = 1, padding = 0, dilation = 1;
  int64_t x_stride = 0, weight_stride = 0;
  int spread = 1;  // A transposed convolution's stride: the taps see the input's values that far apart.

  // How far past the input's last place the first tap gets, if it visits that many.
  [[nodiscard]] FUSEBENCH_INLINE int64_t upper_corner(int places) const {
    return int64_t{places - 1} * stride + 1 - padding - size;
  }
};

struct ProductShape {
  int batch, in_channels, out_channels;
  Axis axes[3];  // Depth, height and width.
  int64_t x_batch_stride, x_channel_stride, weight_out_stride, weight_in_stride;
  bool planar_output = false;  // Dense with the pixels innermost. Otherwise the channels are.
  bool x_aligned = true, weight_aligned = true;  // The first element lies on 16 bytes.

  [[nodiscard]] FUSEBENCH_INLINE int in_pixels() const { return axes[0].size * axes[1].size * axes[2].size; }
  [[nodiscard]] FUSEBENCH_INLINE int out_pixels() const { return axes[0].out * axes[1].out * axes[2].out; }
  [[nodiscard]] FUSEBENCH_INLINE int taps() const { return axes[0].kernel * axes[1].kernel * axes[2].kernel; }
};

// How x reaches the tensor cores.
enum class Feed : int32_t {
  AsItLies,
  Packed,  // A first kernel writes it with the channels innermost, in 16 bits.
  Folded,  // Likewise, with its padding: a row of taps is then one run, and is read as one tap's channels.
  // As it lies with the pixels innermost, for one tap. 16-bit values are turned by wgmma. float32 goes
  // through registers, and is split there into two TF32 parts if need be.
  Planes,
};

struct ProductTiling {
  int blocks, columns;  // A warpgroup's sums: that many blocks of 64 rows, and columns.
  // The two warpgroups take whole tiles in turn, so that one's epilogue overlaps the other's products.
  // Otherwise each takes half of a tile twice as tall, which reads the weights half as often.
  bool takes_turns = false;
  int step_bytes = 128;
  Feed feed = Feed::AsItLies;
  // The rows include the padding between lines, so that one load serves a whole row of taps.
  bool shares_taps = false;
  int parts = 1;  // So many tiles share the sum for the same outputs.

  bool operator==(const ProductTiling&) const = default;
  [[nodiscard]] FUSEBENCH_INLINE constexpr int rows() const { return 64 * blocks * (takes_turns ? 1 : 2); }
};

enum class OutputOrder : int32_t {
  Rows,  // of a multiple of 4 channels
  RaggedRows,
  Planes,
  // Rows of whole groups of channels, in 16 bits. Wider values would leave in runs too short for L2.
  Vectors,
};
constexpr int kVectorChannels = 8;
constexpr int kShuffledChannels = 4 * kVectorChannels;

// What packing records about a weight row or an image of x.
struct alignas(16) PackedScale {
  float unscale;
  uint32_t tiny_values;  // Those below FP16's normal range, or kOutOfRange.
  // If the first scale did not suit an image: the bits of its largest magnitude, and the count that holds.
  uint32_t largest, tiny_values_again;
};
constexpr uint32_t kOutOfRange = ~0U;
// A low part is lifted by this, and so keeps its precision wherever the high part does.
constexpr float kLowPartScale = 2048;

constexpr int kBandRows = 8;
constexpr int kMostSlots = 16;
// For each warpgroup.
FUSEBENCH_INLINE constexpr int staging_bytes(OutputOrder order) {
  return order == OutputOrder::Vectors ? 16 : 10240;
}
constexpr int kBarrierBytes = 512;
constexpr int kTableEntryBytes = 16;

struct ProductTile {
  int first_row, first_column;
  int first_load, loads;
  int number, part;  // The parts of a sum have the same number.
};

struct ProductPlan {
  ProductShape shape;
  ProductTiling tiling;
  Products products;

  bool is_scaled;  // float32 goes through FP16.
  bool is_matrix;  // The rows of x lie evenly spaced, and there is one tap.
  bool packs_weights;
  int pixel_channels, packed_width;  // Of a packed x.

  Axis axes[3];  // As TMA sees them: after folding, and with the strides of a packed x.
  int64_t batch_stride;
  int channels;           // Likewise.
  int step_channels;      // A step takes so many,
  Divisor chunks;         // and so a tap takes that many steps.
  Divisor loaded_across;  // The taps of a row that have a load of their own.
  Divisor taps_down;
  int loads, loads_per_part;
  int steps_per_load, tap_rows;  // Each further step starts that many rows further into the load.

  Divisor pitch, out_height, out_depth, out_pixels;  // A line of output has `pitch` rows.
  int rows, loaded_rows;
  int tiles_down, tiles_across;
  Divisor tiles_per_part, tiles_per_band, band_rows, last_band_rows;
  // The ring of x is long enough that a load's slot is free when that of its first step's weights is.
  int x_slots, weight_slots;
  int tables;  // For each warpgroup. With two, the next is filled during an epilogue.

  [[nodiscard]] bool packs_x() const { return tiling.feed == Feed::Packed || tiling.feed == Feed::Folded; }
  [[nodiscard]] int weight_parts() const { return products == Products::Split ? 2 : 1; }
  [[nodiscard]] int x_parts() const { return packs_x() ? weight_parts() : 1; }
  [[nodiscard]] int operand_bytes() const { return is_scaled ? 2 : element_bytes(products); }
  [[nodiscard]] int x_slot_bytes() const { return x_parts() * loaded_rows * tiling.step_bytes; }
  [[nodiscard]] int weight_slot_bytes() const { return weight_parts() * tiling.columns * tiling.step_bytes; }
  [[nodiscard]] FUSEBENCH_INLINE int tap_length() const { return chunks.value * step_channels; }
  [[nodiscard]] FUSEBENCH_INLINE int weight_row_length() const {
    return axes[0].kernel * axes[1].kernel * axes[2].kernel * tap_length();
  }
  [[nodiscard]] FUSEBENCH_INLINE int tiles() const { return tiles_per_part.value * tiling.parts; }

  [[nodiscard]] OutputOrder output_order() const {
    if (shape.planar_output) return OutputOrder::Planes;
    if (element_bytes(products) == 2 && shape.out_channels % kShuffledChannels == 0)
      return OutputOrder::Vectors;
    return shape.out_channels % 4 == 0 ? OutputOrder::Rows : OutputOrder::RaggedRows;
  }

  // Blocks that run together cover a band of a few rows of tiles, and share what they read through L2.
  [[nodiscard]] FUSEBENCH_INLINE ProductTile tile(int index) const {
    int part = index;
    const int in_part = tiles_per_part.take_from(part);
    int band = in_part;
    int across = tiles_per_band.take_from(band);
    const int down = (band < tiles_down / kBandRows ? band_rows : last_band_rows).take_from(across);
    const int first_load = part * loads_per_part;
    return {(band * kBandRows + down) * tiling.rows(),
            across * tiling.columns,
            first_load,
            loads - first_load < loads_per_part ? loads - first_load : loads_per_part,
            in_part,
            part};
  }

  // The output pixel of a row, counted through the batch, or -1 if the row has none.
  [[nodiscard]] FUSEBENCH_INLINE int pixel_of(int row) const {
    int line = row;
    const int across = pitch.take_from(line);
    return row < rows && across < axes[2].out ? line * axes[2].out + across : -1;
  }
};

}  // namespace fusebench::cuda::sm90
