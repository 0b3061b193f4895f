// Rough times of the box engine on an H100, and the tilings that they choose among.
#pragma once

#include "kernels/cuda/sm90_box_plan.h"

namespace fusebench::plan {

// In a multiprocessor's cycles unless the name says otherwise. `fit_costs time-boxes | fit_costs fit-boxes`
// prints them.
struct BoxCosts {
  double start_us = 11.1;
  double cycles_per_us = 1700;
  double pass = 2540;         // waiting at barriers
  double load_wait = 1940;    // for each batch of a thread's loads
  double loaded_item = 32.5;  // for a warp, as are the next six
  double loaded_value = 4.37;
  double stage = 27.3;
  double stored_value = 3.31;
  double reduced_value = 1.8;
  double narrow_value = 0.893;  // more, where a line of the box is shorter than the banks
  double instruction = 0.208;
  double wgmma_factor = 0.649;  // on the tensor cores' or shared memory's own time
  double streamed_stage = 69.9;
  double byte = 0.0258;           // from or to L2
  double loaded_run_bytes = 217;  // more, for each run
  double stored_run_bytes = 8.3;
  double unaligned_run_bytes = 320;  // in its place, where a run ends in part of a sector
  double run_values = 100;           // A warp that stores a run does the work of so many more values.
  double memory_bytes_per_us = 2.21e6;
};

// What a sink does with each sum.
struct BoxWork {
  bool stores = true, reduces = false;
  double instructions = 0;
  double other_bytes = 0;  // that it reads or writes in all
};

// Each tiling that can run the layer, and that might be the fastest.
std::vector<cuda::sm90::BoxPlan> box_plans(const cuda::sm90::ProductShape& shape,
                                           cuda::sm90::Products products);

double box_us(const cuda::sm90::BoxPlan& plan, const BoxWork& work, int multiprocessors,
              const BoxCosts& costs = {});

}  // namespace fusebench::plan
