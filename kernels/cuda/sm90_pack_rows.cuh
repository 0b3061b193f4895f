// Packs rows that each have a scale of their own: a weight's, tap after tap, or those of a linear layer's x.
#pragma once

#include "kernels/cuda/sm90_pack_values.cuh"

namespace fusebench::cuda::sm90::packing {

constexpr int kThreads = 256;
constexpr int kKeptQuads = 8;  // A thread keeps so many between finding the scale and storing.

// With a weight's scale within these bounds, undoing it can neither overflow nor flush a sum to zero.
constexpr int kLeastWeightShift = -60;
constexpr int kMostWeightShift = 64;

struct Rows {
  const void* source;
  void* packed;
  PackedScale* scales;
  int count, channels;
  int length;  // of a packed row
  int64_t row_stride, channel_stride;
  bool is_aligned, is_weight;
  // A packed row has a run of `tap_length` for each `folded_taps` taps, which lie `pixel_length` apart in it.
  Divisor tap_length, pixel_length, taps_across, taps_down;
  int folded_taps = 1;
  int64_t tap_strides[3] = {};
};

template <class Element>
__device__ __forceinline__ Run<Element, 4> load_quad(const Rows& rows, const Element* row, int place) {
  int channel = place;
  bool exists = place < rows.length;
  if (rows.pixel_length.value < rows.length) {
    int folded = rows.tap_length.take_from(place);
    channel = rows.pixel_length.take_from(folded);
    exists = exists && folded < rows.folded_taps;
    int tap = place * rows.folded_taps + folded;
    row += rows.taps_across.take_from(tap) * rows.tap_strides[2];
    row += rows.taps_down.take_from(tap) * rows.tap_strides[1];
    row += tap * rows.tap_strides[0];
  }
  return load_run<4>(row + channel * rows.channel_stride, rows.channel_stride,
                     exists ? rows.channels - channel : 0, rows.is_aligned);
}

// Over the `kTeam` threads of a row: a warp, or the block.
template <int kTeam, class Combine>
__device__ __forceinline__ uint32_t across_team(uint32_t mine, uint32_t* per_warp, const Combine& combine) {
  mine = combine(mine);
  if constexpr (kTeam == kWarp) return mine;
  if (threadIdx.x % kWarp == 0) per_warp[threadIdx.x / kWarp] = mine;
  __syncthreads();
  return combine(threadIdx.x % kWarp < kTeam / kWarp ? per_warp[threadIdx.x % kWarp] : 0);
}

template <class Element, Mode kMode, int kTeam>
__global__ void __launch_bounds__(kThreads) pack_rows(const __grid_constant__ Rows rows) {
  __shared__ uint32_t per_warp[2][kThreads / kWarp];
  let_next_kernel_start();
  const int row = blockIdx.x * (kThreads / kTeam) + threadIdx.x / kTeam;
  if (row >= rows.count) return;
  const Element* source = static_cast<const Element*>(rows.source) + row * rows.row_stride;
  const int first = threadIdx.x % kTeam * 4;
  const int first_unkept = first + kKeptQuads * 4 * kTeam;
  Run<Element, 4> kept[kKeptQuads] = {};
#pragma unroll
  for (int i = 0; i < kKeptQuads; ++i) {
    if (i * 4 * kTeam < rows.length) kept[i] = load_quad(rows, source, first + i * 4 * kTeam);
  }

  int shift = 0;
  bool is_out_of_range = false;
  if constexpr (is_scaled(kMode)) {
    float largest = 0;
#pragma unroll
    for (const auto& quad : kept) largest = largest_finite(largest, quad);
#pragma unroll 4
    for (int place = first_unkept; place < rows.length; place += 4 * kTeam)
      largest = largest_finite(largest, load_quad(rows, source, place));
    largest = __uint_as_float(across_team<kTeam>(__float_as_uint(largest), per_warp[0], [](uint32_t bits) {
      return __reduce_max_sync(kAllLanes, bits);
    }));
    shift = shift_for(largest, kTopExponent);
    is_out_of_range = rows.is_weight && shift < kLeastWeightShift;
    if (rows.is_weight) shift = max(kLeastWeightShift, min(shift, kMostWeightShift));
  }

  uint32_t tiny_values = 0;
  const auto store = [&](const Run<Element, 4>& quad, int place) {
    tiny_values += store_run<kMode>(quad, power_of_two(shift), rows.packed,
                                    int64_t{row} * rows.length + place, int64_t{rows.count} * rows.length);
  };
#pragma unroll
  for (int i = 0; i < kKeptQuads; ++i) {
    if (first + i * 4 * kTeam < rows.length) store(kept[i], first + i * 4 * kTeam);
  }
#pragma unroll 4
  for (int place = first_unkept; place < rows.length; place += 4 * kTeam)
    store(load_quad(rows, source, place), place);
  if constexpr (is_scaled(kMode)) {
    tiny_values = across_team<kTeam>(tiny_values, per_warp[1],
                                     [](uint32_t count) { return __reduce_add_sync(kAllLanes, count); });
    if (first == 0) rows.scales[row] = {power_of_two(-shift), is_out_of_range ? kOutOfRange : tiny_values};
  }
  // The next kernel waits for this one alone.
  if (row == 0) wait_for_previous_kernel();
}

}  // namespace fusebench::cuda::sm90::packing
