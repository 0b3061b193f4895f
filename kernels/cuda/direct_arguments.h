// How the direct engine shares out a convolution, and what its kernel takes. No CUDA here.
#pragma once

#include "kernels/cuda/sm90_product_plan.h"
#include "kernels/cuda/tail_arguments.h"

namespace fusebench::cuda::direct {

constexpr int kThreads = 128;
constexpr int kMostTerms = 64;
constexpr int kBlockChannels = 64;
constexpr int kRoundChannels = 8;

// Each weight that a thread reads serves all its pixels, and all their inputs must fit in its registers.
FUSEBENCH_INLINE constexpr int thread_pixels(int terms) { return terms <= 16 ? 4 : terms <= 32 ? 3 : 2; }

struct Plan {
  sm90::ProductShape shape;
  int pixels;  // Through the whole batch.
  int blocks;
  // Blocks that follow each other take the same pixels and other channels, so that L2 serves their inputs.
  Divisor channel_blocks;
  Divisor out_pixels, out_width, out_height;
  int term_offsets[kMostTerms];  // In x, from the corner of a pixel's window.
};

struct Arguments {
  Plan plan;
  const float* x;
  const float* weight;  // Its element for the first tap.
  float* output;
  epilogue::ChannelValues channel;
  epilogue::Chain<float> chain;
  EngineOperands tail;
};

}  // namespace fusebench::cuda::direct
