// From tensors to the CUDA engines that do a layer and its tail in one kernel.
#pragma once

#include "kernels/cuda/kernel_names.h"
#include "kernels/ops/layout.h"
#include "kernels/plan/schedule.h"

#if FUSEBENCH_HAS_CUDA
#include "kernels/cuda/pointwise.h"
#endif

namespace fusebench::ops {

// In a build without these engines, no device is one, and so none of them is ever chosen.
plan::Gpu gpu_of(c10::Device device);

bool allows_tf32(const graph::Contraction& layer);

bool is_capturing(c10::Device device);  // its current stream, into a CUDA graph

plan::LayerStep describe_layer(const plan::Region& region, const RegionTensors& tensors);

void run_engine(const plan::Choice& choice, const graph::Contraction& layer, const RegionTensors& tensors,
                cuda::Finish finish, void* output);

void run_box(const plan::BoxLaunch& box, const cuda::KernelName& kernel, cuda::Addresses addresses,
             const RegionTensors& tensors);
void run_sweep(const cuda::SweepLaunch& sweep, const cuda::KernelName& kernel, cuda::Addresses addresses);

#if FUSEBENCH_HAS_CUDA
cudaStream_t current_stream();
#endif

}  // namespace fusebench::ops
