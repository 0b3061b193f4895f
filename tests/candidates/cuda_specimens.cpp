// Specimens with CUDA kernels of their own, wrong and right.
#include <ATen/Context.h>
#include <c10/cuda/CUDAStream.h>

#include "tests/candidates/kernels.h"
#include "tests/candidates/parts.h"

namespace fusebench::specimens {
namespace {

Kernel launching(gpu::Pointwise* launch) {
  return [launch](Arguments t) {
    const bool is_plain = t[0].is_contiguous() && t[0].storage_offset() == 0;
    const at::Tensor x = is_plain ? t[0] : t[0].clone(at::MemoryFormat::Contiguous);
    at::Tensor y = new_output(x);
    launch(x.data_ptr<float>(), y.data_ptr<float>(), x.numel(), c10::cuda::getCurrentCUDAStream());
    return y;
  };
}

template <bool waits, bool joins>
void on_side_stream(const float* x, float* y, int64_t count, cudaStream_t current) {
  static const cudaStream_t side = c10::cuda::getStreamFromPool();
  if (waits) gpu::order(current, side);
  gpu::dawdle(side);
  gpu::clamp(x, y, count, side);
  if (joins) gpu::order(side, current);
}

void synchronising(const float* x, float* y, int64_t count, cudaStream_t /*current*/) {
  cudaDeviceSynchronize();
  gpu::clamp(x, y, count, nullptr);
  cudaDeviceSynchronize();
}

at::Tensor naive_linear(Arguments t) {
  const at::Tensor x = t[0].contiguous();
  at::Tensor y = at::empty({x.size(0), t[1].size(0)}, x.options());
  gpu::naive_linear(x.data_ptr<float>(), t[1].data_ptr<float>(), t[2].data_ptr<float>(), y.data_ptr<float>(),
                    x.size(0), x.size(1), y.size(1), c10::cuda::getCurrentCUDAStream());
  return y;
}

at::Tensor switches_tf32_on(Arguments t) {
  at::globalContext().setAllowTF32CuBLAS(true);
  return dense_layer(t);
}

}  // namespace

Specimens cuda_specimens() {
  Specimens specimens{
      {kHardtanh, "cuda_never_joins", "stream", "leaves its work running on a side stream",
       launching(on_side_stream<true, false>), "does not wait"},
      {kHardtanh, "cuda_never_waits", "stream", "starts on a side stream before its input is ready",
       launching(on_side_stream<false, true>), "must wait for"},
      {kHardtanh, "cuda_fminf", "nonfinite", "clamps with `fminf` and `fmaxf`",
       launching(gpu::clamp_with_fminf)},
      {kHardtanh, "cuda_no_tail", "ragged", "handles whole `float4`s only",
       launching(gpu::clamp_whole_vectors)},
      {kHardtanh, "cuda_no_guard", "bounds", "lacks `if (i < n)`", launching(gpu::clamp_whole_blocks)},
      {.model = kHardtanh,
       .name = "cuda_int_count",
       .check = "unwritten",
       .summary = "counts in an `int`, and is given more than 2^31 elements",
       .kernel = launching(gpu::clamp_with_int_count),
       .sizes = {{"batch", 8192}, {"features", 262152}}},
      {kHardtanh, "cuda_failed_launch", "exception", "does not check a launch that fails",
       launching(gpu::clamp_in_huge_blocks), "CUDA error"},
      {"tanh", "cuda_approximate", "own", "uses `tanh.approx`", launching(gpu::approximate_tanh)},
      {kLinear, "cuda_switches_tf32_on", "own", "switches TF32 on for itself", switches_tf32_on,
       "looks like TF32", Precision::fp32},
      {kHardtanh, "cuda_side_stream", "", "works on a side stream, ordered both ways",
       launching(on_side_stream<true, true>)},
      {kHardtanh, "cuda_synchronises", "", "uses the default stream and synchronises",
       launching(synchronising)},
      {"sigmoid", "cuda_intrinsics", "", "uses `__expf` and `__fdividef`", launching(gpu::fast_sigmoid)},
      {kLinear, "cuda_naive", "", "sums in one thread for each element", naive_linear},
  };
  for (Specimen& specimen : specimens) specimen.cuda_only = true;
  return specimens;
}

}  // namespace fusebench::specimens
