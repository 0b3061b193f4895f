// The backward pass: the epilogue's derivative and the per-channel sums in one trip through memory.
//
// Every thread stays within one channel, so its sums live in registers. Where channels are the innermost
// dimension a thread walks down a column; otherwise a block takes a piece of one channel's run. For a
// result that is turned channels-last, a warp takes a piece of each of a few channels into a shared tile.
#include <algorithm>

#include "kernels/cuda/elements.cuh"
#include "kernels/cuda/pointwise.h"

namespace fusebench::cuda {
namespace {

using epilogue::ceil_div;
using epilogue::Compute;
using epilogue::Extent;

constexpr int kThreads = 256;
constexpr int kBatch = 4;
constexpr int64_t kPerThread = 32;
constexpr int64_t kPiece = kThreads * kPerThread;
constexpr int kWarps = kThreads / 32;
constexpr int kTileChannels = 32;
constexpr int kTilePixels = 256;

template <class T>
struct Arguments {
  const T* upstream;
  const T* saved;
  T* input_gradient;
  Compute<T>* partial_sums;
  Extent extent;
  epilogue::ChannelValues channel;
  epilogue::Derivative<Compute<T>> derivative;
};

template <class T>
Arguments<T> typed_arguments(const epilogue::BackwardPass& pass) {
  return {.upstream = static_cast<const T*>(pass.upstream),
          .saved = static_cast<const T*>(pass.saved),
          .input_gradient = static_cast<T*>(pass.input_gradient),
          .partial_sums = static_cast<Compute<T>*>(pass.partial_sums),
          .extent = pass.extent,
          .channel = pass.channel,
          .derivative = pass.derivative.to<Compute<T>>()};
}

// The elements first, first + stride, ... below end, all of one channel, and the row that their sums go to.
struct Walk {
  int64_t first, stride, end, channel, row;
};

__device__ Walk column_walk(const Extent& extent) {
  const int64_t thread = static_cast<int64_t>(blockIdx.x) * kThreads + threadIdx.x;
  const int64_t row = thread / extent.channels;
  const int64_t channel = thread % extent.channels;
  return {row * kPerThread * extent.channels + channel, extent.channels,
          min((row + 1) * kPerThread, extent.outer) * extent.channels, channel, row};
}

__device__ Walk piece_walk(const Extent& extent) {
  const int64_t pieces = ceil_div(extent.inner, kPiece);
  const int64_t run = blockIdx.x / pieces;
  const int64_t piece = blockIdx.x % pieces;
  return {run * extent.inner + piece * kPiece + threadIdx.x, kThreads,
          run * extent.inner + min((piece + 1) * kPiece, extent.inner), run % extent.channels,
          run / extent.channels * pieces + piece};
}

template <class Real>
__device__ Real warp_sum(Real value) {
  for (int distance = 16; distance > 0; distance /= 2) value += __shfl_xor_sync(~0U, value, distance);
  return value;
}

// Leaves the block's sum with thread 0.
template <class Real>
__device__ Real block_sum(Real value, Real (&per_warp)[kWarps]) {
  value = warp_sum(value);
  if (threadIdx.x % 32 == 0) per_warp[threadIdx.x / 32] = value;
  __syncthreads();
  for (int warp = 1; warp < kWarps; ++warp) value += per_warp[warp];
  return value;
}

template <class T>
__global__ void __launch_bounds__(kThreads) backward_pass(const __grid_constant__ Arguments<T> args) {
  using Real = Compute<T>;
  const bool by_column = args.extent.inner == 1;
  const Walk walk = by_column ? column_walk(args.extent) : piece_walk(args.extent);
  const Real parameter = args.channel.template parameter_of<T>(walk.channel);
  Real bias_sum = 0;
  Real parameter_sum = 0;
  for (int64_t first = walk.first; first < walk.end; first += kBatch * walk.stride) {
    Real gradient[kBatch], saved[kBatch], parameter_gradient[kBatch];
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const int64_t index = first + i * walk.stride;
      gradient[i] = index < walk.end ? args.upstream[index] : T{};
      saved[i] = index < walk.end ? args.saved[index] : T{};
    }
    differentiate(
        args.derivative, saved, [&](int) { return parameter; }, gradient, parameter_gradient);
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const int64_t index = first + i * walk.stride;
      if (index >= walk.end) break;
      args.input_gradient[index] = gradient[i];
      bias_sum += gradient[i];
      parameter_sum += parameter_gradient[i];
    }
  }
  if (args.partial_sums == nullptr) return;
  if (!by_column) {
    __shared__ Real per_warp[2][kWarps];
    bias_sum = block_sum(bias_sum, per_warp[0]);
    parameter_sum = block_sum(parameter_sum, per_warp[1]);
  }
  if (by_column ? walk.first < walk.end : threadIdx.x == 0) {
    Real* sums = args.partial_sums + walk.row * 2 * args.extent.channels + walk.channel;
    sums[0] = bias_sum;
    sums[args.extent.channels] = parameter_sum;
  }
}

// Pixels are numbered through the whole batch, so that small images fill a tile too.
template <class T>
__global__ void __launch_bounds__(kThreads) turning_backward_pass(const __grid_constant__ Arguments<T> args) {
  constexpr int kRun = kTilePixels / 32;
  __shared__ float tile[kTileChannels][kTilePixels + 1];
  const auto [outer, channels, inner] = args.extent;
  const int lane = threadIdx.x % 32;
  const int warp = threadIdx.x / 32;
  const auto tiles_across = static_cast<unsigned>(ceil_div(channels, kTileChannels));
  const int64_t row = blockIdx.x / tiles_across;
  const int64_t first_channel = blockIdx.x % tiles_across * kTileChannels;
  const int pixels = static_cast<int>(min(int64_t{kTilePixels}, outer * inner - row * kTilePixels));
  int64_t places[kRun];
#pragma unroll
  for (int i = 0; i < kRun; ++i) {
    const int64_t pixel = row * kTilePixels + min(32 * i + lane, pixels - 1);
    places[i] = pixel + pixel / inner * (channels - 1) * inner;
  }

#pragma unroll 1
  for (int c = warp; c < kTileChannels && first_channel + c < channels; c += kWarps) {
    const int64_t channel = first_channel + c;
    float gradient[kRun], saved[kRun], parameter_gradient[kRun];
#pragma unroll
    for (int i = 0; i < kRun; ++i) {
      gradient[i] = args.upstream[places[i] + channel * inner];
      saved[i] = args.saved[places[i] + channel * inner];
    }
    const float parameter = args.channel.template parameter_of<T>(channel);
    differentiate(
        args.derivative, saved, [&](int) { return parameter; }, gradient, parameter_gradient);
    float bias_sum = 0;
    float parameter_sum = 0;
#pragma unroll
    for (int i = 0; i < kRun; ++i) {
      if (32 * i + lane >= pixels) break;
      tile[c][32 * i + lane] = gradient[i];
      bias_sum += gradient[i];
      parameter_sum += parameter_gradient[i];
    }
    bias_sum = warp_sum(bias_sum);
    parameter_sum = warp_sum(parameter_sum);
    if (lane < 2)
      args.partial_sums[(2 * row + lane) * channels + channel] = lane == 0 ? bias_sum : parameter_sum;
  }
  __syncthreads();
  if (first_channel + lane >= channels) return;
  T* const output = args.input_gradient + row * kTilePixels * channels + first_channel + lane;
#pragma unroll 8
  for (int pixel = warp; pixel < pixels; pixel += kWarps) output[pixel * channels] = tile[lane][pixel];
}

void run_turning(const epilogue::BackwardPass& pass, cudaStream_t stream) {
  const auto blocks =
      static_cast<unsigned>(partial_sum_rows(pass) * ceil_div(pass.extent.channels, kTileChannels));
  visit_dtype(pass.dtype, [&]<class T>(T) {
    if constexpr (!std::is_same_v<T, double>)
      turning_backward_pass<T><<<blocks, kThreads, 0, stream>>>(typed_arguments<T>(pass));
  });
  check_launch("backward pass");
}

}  // namespace

int64_t partial_sum_rows(const epilogue::BackwardPass& pass) {
  const auto [outer, channels, inner] = pass.extent;
  if (pass.turns) return ceil_div(outer * inner, kTilePixels);
  return inner == 1 ? ceil_div(outer, kPerThread) : outer * ceil_div(inner, kPiece);
}

void run_pass(const epilogue::BackwardPass& pass, cudaStream_t stream) {
  if (pass.extent.elements() == 0) return;
  if (pass.turns) return run_turning(pass, stream);
  const int64_t walks = partial_sum_rows(pass) * pass.extent.channels;
  const auto blocks = static_cast<unsigned>(pass.extent.inner == 1 ? ceil_div(walks, kThreads) : walks);
  visit_dtype(pass.dtype, [&]<class T>(T) {
    backward_pass<T><<<blocks, kThreads, 0, stream>>>(typed_arguments<T>(pass));
  });
  check_launch("backward pass");
}

}  // namespace fusebench::cuda
