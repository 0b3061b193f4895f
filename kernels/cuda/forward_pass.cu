// The forward pass: each thread takes whole 16-byte vectors, and memory bandwidth bounds it.
#include "kernels/cuda/elements.cuh"
#include "kernels/cuda/pointwise.h"

namespace fusebench::cuda {
namespace {

using epilogue::ceil_div;
using epilogue::Compute;

// Large blocks of one vector a thread keep the addresses in flight close together, which DRAM rewards.
constexpr int kThreads = 1024;
constexpr int kVectors = 1;

template <class T>
struct Arguments {
  const T* input;
  T* output;
  int64_t elements;
  bool aligned;
  epilogue::Extent extent;
  epilogue::ChannelValues channel;
  epilogue::Chain<Compute<T>> chain;
};

// The channels of consecutive elements, found with one division rather than one each.
template <int N>
__device__ void find_channels(const epilogue::Extent& extent, int64_t first, int64_t* channels) {
  const int64_t run = first / extent.inner;
  int64_t left = (run + 1) * extent.inner - first;
  int64_t channel = run % extent.channels;
#pragma unroll
  for (int i = 0; i < N; ++i) {
    channels[i] = channel;
    if (--left == 0) {
      left = extent.inner;
      channel = channel + 1 == extent.channels ? 0 : channel + 1;
    }
  }
}

template <class T, int kCount, bool kHasChannels>
__global__ void __launch_bounds__(kThreads) forward_pass(const __grid_constant__ Arguments<T> args) {
  constexpr int kWidth = Vector<T>::kSize;
  constexpr int kSpacing = kThreads * kWidth;
  const int64_t block_start = static_cast<int64_t>(blockIdx.x) * (kCount * kSpacing);
  const int64_t first = block_start + threadIdx.x * kWidth;
  const bool whole = args.aligned && block_start + kCount * kSpacing <= args.elements;
  const auto index = [&](int i) { return first + i / kWidth * kSpacing + i % kWidth; };

  Compute<T> values[kCount * kWidth];
  if (whole) {
#pragma unroll
    for (int v = 0; v < kCount; ++v) {
      const auto vector = *reinterpret_cast<const Vector<T>*>(args.input + index(v * kWidth));
#pragma unroll
      for (int i = 0; i < kWidth; ++i) values[v * kWidth + i] = vector.elements[i];
    }
  } else {
#pragma unroll
    for (int i = 0; i < kCount * kWidth; ++i)
      values[i] = index(i) < args.elements ? args.input[index(i)] : T{};
  }

  if constexpr (kHasChannels) {
    int64_t channels[kCount * kWidth];
#pragma unroll
    for (int v = 0; v < kCount; ++v)
      find_channels<kWidth>(args.extent, index(v * kWidth), channels + v * kWidth);
#pragma unroll
    for (int i = 0; i < kCount * kWidth; ++i) values[i] += args.channel.template bias_of<T>(channels[i]);
    apply(args.chain, values, [&](int i) { return args.channel.template parameter_of<T>(channels[i]); });
  } else {
    apply(args.chain, values, [](int) { return Compute<T>(0); });
  }

  if (whole) {
#pragma unroll
    for (int v = 0; v < kCount; ++v) {
      Vector<T> vector;
#pragma unroll
      for (int i = 0; i < kWidth; ++i) vector.elements[i] = values[v * kWidth + i];
      *reinterpret_cast<Vector<T>*>(args.output + index(v * kWidth)) = vector;
    }
  } else {
#pragma unroll
    for (int i = 0; i < kCount * kWidth; ++i) {
      if (index(i) < args.elements) args.output[index(i)] = values[i];
    }
  }
}

template <class T, int kCount, bool kHasChannels>
void launch(const Arguments<T>& args, cudaStream_t stream) {
  const auto blocks = static_cast<unsigned>(ceil_div(args.elements, kThreads * kCount * Vector<T>::kSize));
  forward_pass<T, kCount, kHasChannels><<<blocks, kThreads, 0, stream>>>(args);
  check_launch("forward pass");
}

}  // namespace

void run_pass(const epilogue::ForwardPass& pass, cudaStream_t stream) {
  if (pass.extent.elements() == 0) return;
  visit_dtype(pass.dtype, [&]<class T>(T) {
    const Arguments<T> args{.input = static_cast<const T*>(pass.input),
                            .output = static_cast<T*>(pass.output),
                            .elements = pass.extent.elements(),
                            .aligned = is_vector_aligned(pass.input) && is_vector_aligned(pass.output),
                            .extent = pass.extent,
                            .channel = pass.epilogue.channel,
                            .chain = pass.epilogue.chain.to<Compute<T>>()};
    if (args.channel.empty()) {
      launch<T, sizeof(T) == 8 ? 1 : kVectors, false>(args, stream);
    } else {
      launch<T, 1, true>(args, stream);
    }
  });
}

}  // namespace fusebench::cuda
