// Packs images of any layout with their channels innermost.
//
// A sum takes taps from anywhere in an image, so an image has one scale. Finding its largest value would take
// a pass of its own. Instead a survey guesses the scale from a sample, and an image that the guess does not
// suit is packed a second time.
#pragma once

#include "kernels/cuda/sm90_pack_rows.cuh"

namespace fusebench::cuda::sm90::packing {

constexpr int kSampleExponent =
    11;  // The largest of the sample goes here, which leaves a factor of 16 spare.
constexpr int kSamples = 4 * kThreads;
constexpr int kItemPixels = 4;  // for each thread

struct Images {
  const void* source;
  void* packed;
  PackedScale* scales;
  int count, channels;
  int sizes[3];
  int64_t strides[3], image_stride, channel_stride;
  bool is_aligned;
  int left_padding, pixel_channels;
  Divisor width, height;  // of a packed image
  int pixels;
  // A warp's item is a few pixels of one group of runs of channels, with 2^group_bits lanes on each pixel.
  int group_bits;
  Divisor groups;
  int items;       // of an image
  Divisor blocks;  // likewise
};

__global__ void __launch_bounds__(kThreads) survey_images(const __grid_constant__ Images images) {
  __shared__ uint32_t per_warp[kThreads / kWarp];
  let_next_kernel_start();
  Run<float, kSamples / kThreads> sample;
#pragma unroll
  for (int i = 0; i < kSamples / kThreads; ++i) {
    uint32_t random = (threadIdx.x + i * kThreads + 1) * 2654435761U;
    const auto draw = [&](int size) -> int64_t {
      random = (random ^ random >> 15U) * 2246822519U;
      return __umulhi(random, size);
    };
    int64_t offset = blockIdx.x * images.image_stride + draw(images.channels) * images.channel_stride;
    for (int axis = 0; axis < 3; ++axis) offset += draw(images.sizes[axis]) * images.strides[axis];
    sample.values[i] = static_cast<const float*>(images.source)[offset];
  }
  const uint32_t largest =
      across_team<kThreads>(__float_as_uint(largest_finite(0, sample)), per_warp,
                            [](uint32_t bits) { return __reduce_max_sync(kAllLanes, bits); });
  // A sample of zeros gives the largest scale, so that any ordinary value overflows it.
  if (threadIdx.x == 0)
    images.scales[blockIdx.x] = {power_of_two(-shift_for(__uint_as_float(largest), kSampleExponent)), 0, 0};
}

struct Seen {
  float largest = 0;
  int tiny_values = 0;
};

template <class Element, Mode kMode, int kRun>
__device__ __forceinline__ void pack_item(const Images& images, int image, int item, float scale,
                                          Seen& seen) {
  const int lane = threadIdx.x % kWarp;
  const int lanes_along = kWarp >> images.group_bits;
  const int group = images.groups.take_from(item);
  const int channel = ((group << images.group_bits) + lane % (1 << images.group_bits)) * kRun;
  const int first_pixel = item * kItemPixels * lanes_along + (lane >> images.group_bits);
  const Element* source = static_cast<const Element*>(images.source) + image * images.image_stride +
                          channel * images.channel_stride;
  Run<Element, kRun> runs[kItemPixels];
#pragma unroll
  for (int i = 0; i < kItemPixels; ++i) {
    int z = first_pixel + i * lanes_along;
    const int x = images.width.take_from(z) - images.left_padding;
    const int y = images.height.take_from(z);
    const bool exists = z < images.sizes[0] && x >= 0 && x < images.sizes[2];
    runs[i] =
        load_run<kRun>(source + z * images.strides[0] + y * images.strides[1] + x * images.strides[2],
                       images.channel_stride, exists ? images.channels - channel : 0, images.is_aligned);
  }
#pragma unroll
  for (int i = 0; i < kItemPixels; ++i) {
    const int pixel = first_pixel + i * lanes_along;
    if (pixel >= images.pixels || channel >= images.pixel_channels) break;
    if constexpr (is_scaled(kMode)) seen.largest = largest_finite(seen.largest, runs[i]);
    seen.tiny_values +=
        store_run<kMode>(runs[i], scale, images.packed,
                         (int64_t{image} * images.pixels + pixel) * images.pixel_channels + channel,
                         int64_t{images.count} * images.pixels * images.pixel_channels);
  }
}

template <class Element, Mode kMode, int kRun, bool kAgain>
__global__ void __launch_bounds__(kThreads, 3) pack_images(const __grid_constant__ Images images) {
  let_next_kernel_start();
  int image = blockIdx.x;
  const int first_item = images.blocks.take_from(image) * (kThreads / kWarp) + threadIdx.x / kWarp;
  float scale = 1;
  if constexpr (is_scaled(kMode)) {
    wait_for_previous_kernel();
    PackedScale& record = images.scales[image];
    if (kAgain && record.largest == 0) return;
    scale =
        kAgain ? power_of_two(shift_for(__uint_as_float(record.largest), kTopExponent)) : 1 / record.unscale;
    if (kAgain && first_item == 0 && threadIdx.x == 0) record.unscale = 1 / scale, record.tiny_values = 0;
  }
  Seen seen;
#pragma unroll 1
  for (int item = first_item; item < images.items; item += images.blocks.value * (kThreads / kWarp))
    pack_item<Element, kMode, kRun>(images, image, item, scale, seen);
  if constexpr (kMode == Mode::Copy) {
    // The next kernel waits for this one alone.
    if (blockIdx.x == 0) wait_for_previous_kernel();
  } else {
    PackedScale& record = images.scales[image];
    const float largest = largest_in_warp(seen.largest);
    const int tiny_values = __reduce_add_sync(kAllLanes, seen.tiny_values);
    if (threadIdx.x % kWarp != 0) return;
    if (!kAgain && largest * scale > 65504) atomicMax(&record.largest, __float_as_uint(largest));
    if (tiny_values > 0) atomicAdd(kAgain ? &record.tiny_values_again : &record.tiny_values, tiny_values);
  }
}

}  // namespace fusebench::cuda::sm90::packing
