// What one thread of direct.cuh does. No CUDA here, so the tests run it on the host.
#pragma once

#include "kernels/cuda/direct_arguments.h"

namespace fusebench::cuda::direct {

// The compiler would work out a whole address anew under each condition, which takes ten instructions.
FUSEBENCH_INLINE float load_or_zero(bool condition, const float* start, int offset) {
#ifdef __CUDA_ARCH__
  float value = 0;
  asm("{ .reg .pred p; .reg .b64 at; setp.ne.s32 p, %1, 0; mad.wide.s32 at, %3, 4, %2; @p ld.global.nc.f32 "
      "%0, [at]; }"
      : "+f"(value)
      : "r"(static_cast<int>(condition)), "l"(start), "r"(offset));
  return value;
#else
  return condition ? start[offset] : 0;
#endif
}

FUSEBENCH_INLINE void store_if(bool condition, float* start, int offset, float value) {
#ifdef __CUDA_ARCH__
  asm volatile(
      "{ .reg .pred p; .reg .b64 at; setp.ne.s32 p, %0, 0; mad.wide.s32 at, %2, 4, %1; @p st.global.f32 "
      "[at], %3; }"
      :
      : "r"(static_cast<int>(condition)), "l"(start), "r"(offset), "f"(value));
#else
  if (condition) start[offset] = value;
#endif
}

// The sizes of one output channel's weights.
template <int kChannels, int kDepth, int kHeight, int kWidth>
struct Filter {
  static constexpr int kTerms = kChannels * kDepth * kHeight * kWidth;

  struct Term {
    int channel, taps[3];
  };

  static FUSEBENCH_INLINE Term term(int index) {
    return {index / (kDepth * kHeight * kWidth),
            {index / (kHeight * kWidth) % kDepth, index / kWidth % kHeight, index % kWidth}};
  }
};

// A block's shared memory. The padding spreads a channel's weights over the banks.
template <class F>
struct alignas(16) Tables {
  float weights[F::kTerms][kBlockChannels + 4];
  float bias[kBlockChannels], parameter[kBlockChannels];
};

template <class F>
class Thread {
 public:
  // Starts all loads of x.
  FUSEBENCH_INLINE Thread(const Arguments& args, int block, int thread) : args_(args), thread_(thread) {
    first_channel_ = args.plan.channel_blocks.take_from(block) * kBlockChannels;
    // A warp takes one run of pixels, so that few sectors are shared with another warp.
    const int first_pixel = (block * kThreads + thread - thread % 32) * kPixels + thread % 32;
    FUSEBENCH_UNROLL
    for (int p = 0; p < kPixels; ++p) {
      Pixel& pixel = pixels_[p];
      pixel.exists = first_pixel + 32 * p < args.plan.pixels;
      pixel.image = pixel.exists ? first_pixel + 32 * p : 0;
      pixel.inner = args.plan.out_pixels.take_from(pixel.image);
      gather(pixel, inputs_[p]);
    }
  }

  FUSEBENCH_INLINE void fill(Tables<F>& tables) const {
    const sm90::ProductShape& shape = args_.plan.shape;
    const int channels = static_cast<int>(epilogue::round_up(block_channels(), kRoundChannels));
    for (int i = thread_; i < channels * F::kTerms; i += kThreads) {
      const typename F::Term term = F::term(i % F::kTerms);
      int64_t offset =
          channel_of(i / F::kTerms) * shape.weight_out_stride + term.channel * shape.weight_in_stride;
      FUSEBENCH_UNROLL
      for (int axis = 0; axis < 3; ++axis) offset += term.taps[axis] * shape.axes[axis].weight_stride;
      tables.weights[i % F::kTerms][i / F::kTerms] = args_.weight[offset];
    }
    if (thread_ >= channels) return;
    tables.bias[thread_] = args_.channel.template bias_of<float>(channel_of(thread_));
    tables.parameter[thread_] = args_.channel.template parameter_of<float>(channel_of(thread_));
  }

  // Once all threads of the block have filled the tables.
  template <class Tail>
  FUSEBENCH_INLINE void compute(const Tables<F>& tables) const {
    const int channels = block_channels();
    for (int first = 0; first < channels; first += kRoundChannels) {
      float sums[kRoundChannels * kPixels] = {};
      FUSEBENCH_UNROLL
      for (int term = 0; term < F::kTerms; ++term) {
        FUSEBENCH_UNROLL
        for (int i = 0; i < kRoundChannels * kPixels; ++i)
          sums[i] = fmaf(inputs_[i % kPixels][term], tables.weights[term][first + i / kPixels], sums[i]);
      }
      FUSEBENCH_UNROLL
      for (int i = 0; i < kRoundChannels * kPixels; ++i) sums[i] += tables.bias[first + i / kPixels];
      const auto place = [&](int i) { return place_of(pixels_[i % kPixels], first + i / kPixels); };
      Tail::apply(
          args_, sums, [&](int i) { return tables.parameter[first + i / kPixels]; }, place);
      FUSEBENCH_UNROLL
      for (int p = 0; p < kPixels; ++p) {
        float* const output = args_.output + place(p).offset;
        const int stored = pixels_[p].exists ? channels - first : 0;
        FUSEBENCH_UNROLL
        for (int c = 0; c < kRoundChannels; ++c)
          store_if(c < stored, output, c * args_.plan.out_pixels.value, sums[c * kPixels + p]);
      }
    }
  }

 private:
  static constexpr int kPixels = thread_pixels(F::kTerms);

  // One that does not exist stands in the place of the first, so that a tail may read there.
  struct Pixel {
    int image, inner;
    bool exists;
  };

  [[nodiscard]] FUSEBENCH_INLINE int block_channels() const {
    const int left = args_.plan.shape.out_channels - first_channel_;
    return left < kBlockChannels ? left : kBlockChannels;
  }

  // Likewise, the last channel stands for those after it.
  [[nodiscard]] FUSEBENCH_INLINE int channel_of(int column) const {
    const int last = args_.plan.shape.out_channels - 1;
    return first_channel_ + column < last ? first_channel_ + column : last;
  }

  [[nodiscard]] FUSEBENCH_INLINE epilogue::Place place_of(const Pixel& pixel, int column) const {
    const int64_t plane = args_.plan.out_pixels.value;
    const int64_t start = int64_t{pixel.image} * args_.plan.shape.out_channels * plane + pixel.inner;
    return {start + channel_of(column) * plane, pixel.image, channel_of(column), pixel.inner};
  }

  FUSEBENCH_INLINE void gather(const Pixel& pixel, float (&inputs)[F::kTerms]) const {
    const sm90::ProductShape& shape = args_.plan.shape;
    int corner[3] = {pixel.inner};
    corner[2] = args_.plan.out_width.take_from(corner[0]);
    corner[1] = args_.plan.out_height.take_from(corner[0]);
    const float* start = args_.x + pixel.image * shape.x_batch_stride;
    FUSEBENCH_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      corner[axis] = corner[axis] * shape.axes[axis].stride - shape.axes[axis].padding;
      start += corner[axis] * shape.axes[axis].x_stride;
    }
    FUSEBENCH_UNROLL
    for (int index = 0; index < F::kTerms; ++index) {
      const typename F::Term term = F::term(index);
      bool is_inside = true;
      FUSEBENCH_UNROLL
      for (int axis = 0; axis < 3; ++axis) {
        const int reach = term.taps[axis] * shape.axes[axis].dilation;
        is_inside &=
            static_cast<uint32_t>(corner[axis] + reach) < static_cast<uint32_t>(shape.axes[axis].size);
      }
      inputs[index] = load_or_zero(is_inside, start, args_.plan.term_offsets[index]);
    }
  }

  const Arguments& args_;
  int thread_, first_channel_;
  Pixel pixels_[kPixels];
  float inputs_[kPixels][F::kTerms];
};

}  // namespace fusebench::cuda::direct
