// Rough times of the streaming engine on an H100, and the tilings that they choose among.
#pragma once

#include <vector>

#include "kernels/cuda/sm90_product_layout.h"

namespace fusebench::plan {

// In microseconds unless the name says otherwise. `fit_costs time | fit_costs fit` prints them.
struct ProductCosts {
  double start = 3.5;
  double first_steps = 1.32;  // whose loads nothing hides, as a count
  double tile = 0.343;
  double step = 0.112;                // the least that one takes
  double wgmma_column = 0.00026;      // for 64 rows and 32 bytes of the sum
  double wgmma_extra_columns = 15.5;  // reading those rows costs as much as so many more columns
  double split_factor = 1.07;
  double turned_block = 0.116;  // taking 64 rows of a step through registers
  double loaded_row = 0.00108;
  double x_row = 0.000371;        // more than one of the weights, which all blocks read
  double strided_row = 0.000102;  // and more still
  double missing_row = 0.0046;    // of weights past the last, which TMA is slow to fill with zeros
  double cut_row = 0.000781;      // more, where it does so past the last channel
  double load_latency = 1.45;     // which the steps in the rings share
  double row_piece = 0.226;       // an epilogue's 16 values for each thread
  double vector_piece = 0.178;
  double plane_piece = 0.307;
  double scaled_piece = 0.304;       // more, for scaled sums
  double row_instruction = 0.00629;  // more, for each instruction of the tail
  double plane_instruction = 0.0255;
  double halves_epilogue_factor = 0.713;  // of that, where the warpgroups do not take turns
  double halves_stall_share = 0.194;      // of their epilogue, in which memory stands idle
  double turns_loss_share = 0.0433;       // of the shorter of a tile's products and its epilogue
  double parts = 3.59;
  double part_piece = 0.228;
  double memory_bytes_per_us = 2.79e+06;
  double pack_launch = 1.56;
  double packed_bytes_per_us = 2.77e+06;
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

// What an engine does with each sum.
struct TailWork {
  double instructions;
  double written_share = 1;  // of the bytes of the layer's result
};

double product_us(const cuda::sm90::ProductPlan& plan, const TailWork& tail, int multiprocessors,
                  const ProductCosts& costs = {});

}  // namespace fusebench::plan
