// A convolution through the box engine, into a sink. Its kernel is always compiled at run time.
#pragma once

#include "kernels/cuda/kernel_names.h"
#include "kernels/cuda/launch.h"

namespace fusebench::cuda::sm90 {

struct BoxCall {
  const BoxPlan& plan;
  const BoxSink& sink;
  const KernelName& kernel;  // box_kernel() of those
  Addresses addresses;       // of the sink's buffers
  const void* x;
  const void* weight;  // Its element for the first tap.
  const void* bias;
  void* scratch;
};

void run(const BoxCall& call, const Target& target);

}  // namespace fusebench::cuda::sm90
