// A candidate for the built-in model hardtanh:
//   bench_all --plugin=libmy_hardtanh.so --benchmark_filter=/mine
#include <ATen/ops/empty_like.h>

#include "bench/worker/plugin.h"

// Comparisons let a NaN through, as the reference does. fminf and fmaxf would swallow it.
C10_HOST_DEVICE inline float hardtanh(float x) { return x < -1 ? -1 : (x > 1 ? 1 : x); }

#ifdef __CUDACC__
#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAStream.h>

__global__ void hardtanh_kernel(const float* x, float* y, int64_t count) {
  const int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < count) y[i] = hardtanh(x[i]);
}
#endif

static fusebench::Tensors forward(const fusebench::Tensors& arguments) {
  const at::Tensor x = arguments[0].contiguous();
  const at::Tensor y = at::empty_like(x);
  const float* in = x.data_ptr<float>();
  float* out = y.data_ptr<float>();
  const int64_t count = x.numel();
#ifdef __CUDACC__
  if (x.is_cuda() && count > 0) {
    hardtanh_kernel<<<(count + 255) / 256, 256, 0, c10::cuda::getCurrentCUDAStream()>>>(in, out, count);
    C10_CUDA_KERNEL_LAUNCH_CHECK();
    return {y};
  }
#endif
  for (int64_t i = 0; i < count; ++i) out[i] = hardtanh(in[i]);
  return {y};
}

FUSEBENCH_PLUGIN(registry) {
  registry.add(fusebench::Candidate{
      .model = "hardtanh",
      .name = "mine",
      .prepare = [](const fusebench::Problem&) { return forward; },
      .supports = [](c10::DeviceType, fusebench::Precision p) { return p == fusebench::Precision::fp32; }});
}
