// output = tail(convolution(x, weight)) through the direct engine, whose kernel is compiled at run time.
#pragma once

#include "kernels/cuda/direct_plan.h"
#include "kernels/cuda/specialise.h"

namespace fusebench::cuda::direct {

inline void run(const Plan& plan, const void* x, const void* weight, void* output, const Finish& finish,
                cudaStream_t stream) {
  const Arguments args = arguments_of(plan, x, weight, output, finish);
  launch_specialised(direct_kernel(plan.shape, finish),
                     {.grid = dim3(plan.blocks), .threads = kThreads, .stream = stream}, &args);
}

}  // namespace fusebench::cuda::direct
