// The device time of an engine's launches, in microseconds: the median of a few, each with a cold L2.
#pragma once

#include "kernels/cuda/direct_arguments.h"
#include "tools/fit_boxes.h"

namespace fusebench::plan {

double time_product(const cuda::sm90::ProductPlan& plan, bool has_slow_tail);
double time_direct(const cuda::direct::Plan& plan);
double time_cudnn(const FitLayer& layer);
double time_box(const BoxTrial& trial);

// Fills the cache of kernels on all cores, so that timing need not wait for the compiler.
void compile_ahead(const std::vector<BoxTrial>& trials);

}  // namespace fusebench::plan
