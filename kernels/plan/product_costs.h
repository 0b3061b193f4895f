// Rough times of the streaming engine on an H100, and the tilings that they choose among.
#pragma once

#include <vector>

#include "kernels/cuda/sm90_product_layout.h"

namespace fusebench::plan {

// In microseconds unless the name says otherwise. `fit_costs time | fit_costs fit` prints them.
struct ProductCosts {
  double start = 5.07;
  double tile = 0.114;
  double step = 0.188;              // the least that one takes
  double wgmma_column = 0.00021;    // for 64 rows and 32 bytes of the sum
  double wgmma_extra_columns = 64;  // reading those rows costs as much as so many more columns
  double split_factor = 0.904;
  double turned_block = 0.152;  // taking 64 rows of a step through registers
  double loaded_row = 0.000278;
  double loaded_byte = 9.09e-06;
  double folded_row = 0.0014;
  double row_piece = 0.35;  // an epilogue's 16 values for each thread
  double plane_piece = 0.396;
  double row_instruction = 0.004;  // more, for each instruction of the tail
  double plane_instruction = 0.012;
  double halves_epilogue_factor = 1.36;  // of that, where the warpgroups do not take turns
  double parts = 3.59;
  double part_piece = 0.16;
  double memory_bytes_per_us = 2.53e+06;
  double pack_launch = 2;
  double packed_bytes_per_us = 2.6e+06;
};

struct ProductProblem {
  cuda::sm90::ProductShape shape;
  cuda::sm90::Products products;
  bool has_slow_tail = false;
};

struct LayerBytes {
  double x, weights, output;

  LayerBytes(const cuda::sm90::ProductShape& shape, cuda::sm90::Products products) {
    const double element = element_bytes(products);
    x = element * shape.batch * shape.in_pixels() * shape.in_channels;
    weights = element * shape.out_channels * shape.taps() * shape.in_channels;
    output = element * shape.batch * shape.out_pixels() * shape.out_channels;
  }
};

// Each tiling of a fixed few that can run the layer, and that might be the fastest.
std::vector<cuda::sm90::ProductPlan> product_plans(const ProductProblem& problem, int multiprocessors);

// About the larger, and more where they are close.
double overlapped(double first, double second);

double product_us(const cuda::sm90::ProductPlan& plan, int tail_instructions, int multiprocessors,
                  const ProductCosts& costs = {});

}  // namespace fusebench::plan
