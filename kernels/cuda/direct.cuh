// A float32 convolution with a short sum, on the FP32 units: for so few terms, packing and splitting cost
// more than the tensor cores save. A thread keeps all inputs of a few pixels in registers and goes through
// the channels, with the weights in shared memory. Its stores are most of the traffic.
#pragma once

#include "kernels/cuda/direct_thread.h"
#include "kernels/cuda/tails.cuh"

namespace fusebench::cuda::direct {

template <class F, class Tail>
__global__ void __launch_bounds__(kThreads) convolve(const __grid_constant__ Arguments args) {
  __shared__ Tables<F> tables;
  const Thread<F> thread(args, static_cast<int>(blockIdx.x), static_cast<int>(threadIdx.x));
  thread.fill(tables);
  __syncthreads();
  thread.template compute<Tail>(tables);
}

}  // namespace fusebench::cuda::direct
