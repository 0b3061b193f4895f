// The arguments of sm90_box.cuh.
#pragma once

#include "kernels/cuda/formula_arguments.h"
#include "kernels/cuda/sm90_products.h"

namespace fusebench::cuda::sm90 {

constexpr int kBoxValues = 64;  // the sums that a thread holds
constexpr int kMostBoxTaps = 192;
constexpr int kMostBoxPhases = 8;
constexpr int kMostBoxStages = 15;
constexpr int kBoxControlBytes = 2 * kMostBoxStages * 8 + 16;
constexpr int kSectorBytes = 32;
constexpr int kStagingPadding = 4;     // floats after each channel, which keep the banks apart
constexpr int kMostSliceColumns = 64;  // A thread reduces at most so many channels.

// The dimensions of a formula's tensors here are the image, the channel, and these three axes. The stride
// after them says how many neighbouring channels share a value.
constexpr int kBoxDimensions = 5;
constexpr int kPositionBits = 0b11100;

// How a tile's outputs reach memory. A store of part of a sector makes L2 fetch the rest, which halves the
// speed. So where lines do not start on sectors, a warp stores a run at a time, from a sector's start: a line
// of the box, or where that has the whole width, all its lines of one depth.
enum class Stores : int32_t { ByPosition, Lines, Slices };

struct BoxAxis {
  int size, out;
  int lowest_tap;  // the input's place that the first cell reaches back to
  int x_stride;
  Divisor boxes;
};

struct BoxGeometry {
  BoxAxis axes[3];
  int64_t x_image_stride;
  int x_channel_stride, in_channels, out_channels;
  int boxes, column_tiles;
  int stages, resident_stages;  // of the packed weights
  int first_tap[kMostBoxPhases + 1];
  // The low word of wgmma's descriptor of x: the tap's first slot, and the distance to its second plane.
  uint32_t taps[kMostBoxTaps];
};

struct BoxArguments {
  BoxGeometry geometry;
  const void* x;
  const void* weights;  // packed
  const void* bias;
  WorkCount* count;
  FormulaArguments stored, before;
  OutletArguments outlet;
  Divisor out_width;
  int partials[3];  // how many results the sink has along each axis
};

}  // namespace fusebench::cuda::sm90
