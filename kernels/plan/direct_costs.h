// Rough times of the direct engine on an H100.
#pragma once

#include "kernels/cuda/direct_plan.h"
#include "kernels/plan/product_costs.h"

namespace fusebench::plan {

// In microseconds unless the name says otherwise. `fit_costs time-direct | fit_costs fit-direct` prints them.
struct DirectCosts {
  double start = 5.95;
  double load = 0.00527;         // of one value by each of a block's threads
  double instruction = 0.00101;  // likewise, for a multiply-add or in the tail
  double memory_bytes_per_us = 2.82e+06;
};

inline double direct_us(const cuda::direct::Plan& plan, int tail_instructions, int multiprocessors,
                        const DirectCosts& costs = {}) {
  const int terms = plan.shape.in_channels * plan.shape.taps();
  const double channels =
      static_cast<double>(epilogue::round_up(plan.shape.out_channels, cuda::direct::kRoundChannels)) /
      plan.channel_blocks.value;
  const double pixel = terms * costs.load + channels * (terms + tail_instructions) * costs.instruction;
  const double blocks = static_cast<double>(plan.blocks) / multiprocessors;
  const LayerBytes bytes(plan.shape, cuda::sm90::Products::Split);
  return costs.start + overlapped(blocks * cuda::direct::thread_pixels(terms) * pixel,
                                  (bytes.x + bytes.output) / costs.memory_bytes_per_us);
}

}  // namespace fusebench::plan
