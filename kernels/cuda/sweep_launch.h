// Launches sweep.cuh. Its kernel is always compiled at run time.
#pragma once

#include "kernels/cuda/specialise.h"

namespace fusebench::cuda {

// `kernel` is sweep_kernel() of it.
inline void run(const SweepLaunch& sweep, const KernelName& kernel, Addresses addresses,
                cudaStream_t stream) {
  SweepArguments args{.geometry = sweep.geometry};
  sweep.before.fill(args.before, addresses);
  sweep.again.fill(args.again, addresses);
  sweep.outlet.fill(args.outlet, addresses);
  launch_specialised(kernel, {dim3(sweep.blocks()), kSweepThreads, 0, stream}, &args);
}

}  // namespace fusebench::cuda
