// The forward pass: each thread takes one 16-byte vector, and memory bandwidth bounds it.
#include "kernels/cuda/elements.cuh"
#include "kernels/cuda/pointwise.h"

namespace fusebench::cuda {
namespace {

using epilogue::ceil_div;
using epilogue::Compute;

// Large blocks of one vector a thread keep the addresses in flight close together, which DRAM rewards.
constexpr int kThreads = 1024;
// Small ones spread a small tensor over more multiprocessors, and suit the longer work that channels take.
constexpr int kFewThreads = 256;
constexpr int64_t kManyVectors = int64_t{1} << 20;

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

template <class T, bool kHasChannels>
__global__ void __launch_bounds__(kThreads) forward_pass(const __grid_constant__ Arguments<T> args) {
  constexpr int kWidth = Vector<T>::kSize;
  const int64_t first = (static_cast<int64_t>(blockIdx.x) * blockDim.x + threadIdx.x) * kWidth;
  const bool whole = args.aligned && first + kWidth <= args.elements;

  Compute<T> values[kWidth];
  if (whole) {
    const auto vector = *reinterpret_cast<const Vector<T>*>(args.input + first);
#pragma unroll
    for (int i = 0; i < kWidth; ++i) values[i] = vector.elements[i];
  } else {
    if (first >= args.elements) return;
#pragma unroll
    for (int i = 0; i < kWidth; ++i) values[i] = first + i < args.elements ? args.input[first + i] : T{};
  }

  if constexpr (kHasChannels) {
    int64_t channels[kWidth];
    find_channels<kWidth>(args.extent, first, channels);
#pragma unroll
    for (int i = 0; i < kWidth; ++i) values[i] += args.channel.template bias_of<T>(channels[i]);
    apply(args.chain, values, [&](int i) { return args.channel.template parameter_of<T>(channels[i]); });
  } else {
    apply(args.chain, values, [](int) { return Compute<T>(0); });
  }

  if (whole) {
    Vector<T> vector;
#pragma unroll
    for (int i = 0; i < kWidth; ++i) vector.elements[i] = values[i];
    *reinterpret_cast<Vector<T>*>(args.output + first) = vector;
  } else {
#pragma unroll
    for (int i = 0; i < kWidth; ++i) {
      if (first + i < args.elements) args.output[first + i] = values[i];
    }
  }
}

template <class T, bool kHasChannels>
void launch(const Arguments<T>& args, cudaStream_t stream) {
  const int64_t vectors = ceil_div(args.elements, Vector<T>::kSize);
  const int threads = kHasChannels || vectors < kManyVectors ? kFewThreads : kThreads;
  forward_pass<T, kHasChannels>
      <<<static_cast<unsigned>(ceil_div(vectors, threads)), threads, 0, stream>>>(args);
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
      launch<T, false>(args, stream);
    } else {
      launch<T, true>(args, stream);
    }
  });
}

}  // namespace fusebench::cuda
