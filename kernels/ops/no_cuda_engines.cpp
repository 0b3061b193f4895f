// cuda_engines.h for a build without nvcc.
#include "kernels/ops/cuda_engines.h"

namespace fusebench::ops {
namespace {

void refuse() { TORCH_CHECK(false, "this build of fusebench has no CUDA engines"); }

}  // namespace

bool allows_tf32(const graph::Contraction& /*layer*/) { return false; }

plan::Gpu gpu_of(c10::Device /*device*/) { return {}; }

bool is_capturing(c10::Device /*device*/) { return false; }

plan::LayerStep describe_layer(const plan::Region& /*region*/, const RegionTensors& /*tensors*/) {
  return {};
}

void run_engine(const plan::Choice& /*choice*/, const graph::Contraction& /*layer*/,
                const RegionTensors& /*tensors*/, cuda::Finish /*finish*/, void* /*output*/) {
  refuse();
}

void run_box(const plan::BoxLaunch& /*box*/, const cuda::KernelName& /*kernel*/,
             cuda::Addresses /*addresses*/, const RegionTensors& /*tensors*/) {
  refuse();
}

void run_sweep(const cuda::SweepLaunch& /*sweep*/, const cuda::KernelName& /*kernel*/,
               cuda::Addresses /*addresses*/) {
  refuse();
}

}  // namespace fusebench::ops
