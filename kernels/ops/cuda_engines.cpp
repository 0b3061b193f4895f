#include "kernels/ops/cuda_engines.h"

#include <ATen/Context.h>
#include <c10/cuda/CUDAStream.h>

#include "kernels/cuda/compiler.h"
#include "kernels/cuda/direct.h"
#include "kernels/cuda/sm90_box.h"
#include "kernels/cuda/sm90_conv.h"
#include "kernels/cuda/sm90_gemm.h"
#include "kernels/cuda/sm90_product.h"
#include "kernels/cuda/sweep_launch.h"
#include "kernels/ops/aten.h"
#include "kernels/ops/layer_shapes.h"

namespace fusebench::ops {
namespace {

namespace sm90 = cuda::sm90;
using epilogue::round_up;
using graph::Contraction;

at::Tensor scratch_like(const at::Tensor& tensor, int64_t bytes) {
  return at::empty({bytes}, tensor.options().dtype(at::kByte));
}

sm90::Products products_for(const Contraction& layer, const at::Tensor& x) {
  if (x.scalar_type() == at::kHalf) return sm90::Products::Float16;
  if (x.scalar_type() == at::kBFloat16) return sm90::Products::BFloat16;
  return allows_tf32(layer) ? sm90::Products::Tf32 : sm90::Products::Split;
}

bool has_aligned_rows(const at::Tensor& matrix) {
  return matrix.stride(1) == 1 && matrix.stride(0) * matrix.element_size() % 16 == 0 &&
         matrix.stride(0) >= matrix.size(1) && starts_on_16_bytes(matrix);
}

at::Tensor with_aligned_rows(const at::Tensor& matrix) {
  if (has_aligned_rows(matrix)) return matrix;
  const int64_t rows = matrix.size(0);
  const int64_t columns = matrix.size(1);
  at::Tensor aligned = at::empty({rows, round_up(columns, 4)}, matrix.options()).narrow(1, 0, columns);
  if (!matrix.t().is_contiguous()) return aligned.copy_(matrix);
  cuda::transpose(matrix.const_data_ptr<float>(), columns, rows, aligned.mutable_data_ptr<float>(),
                  aligned.stride(0), current_stream());
  return aligned;
}

at::Tensor as_rows(const at::Tensor& x) { return x.dim() == 2 ? x : x.reshape({-1, x.size(-1)}); }

void stream_product(const sm90::ProductPlan& plan, const Contraction& layer, const RegionTensors& tensors,
                    const cuda::Finish& finish, void* output, const cuda::Target& target) {
  const at::Tensor x = layer.is_convolution() ? tensors.x : as_rows(tensors.x);
  const int64_t bytes = scratch_layout(plan).end;
  const at::Tensor scratch = bytes > 0 ? scratch_like(x, bytes) : at::Tensor();
  sm90::run({plan, x.const_data_ptr(), first_tap_of(tensors.weight, plan.shape), output,
             bytes > 0 ? static_cast<char*>(scratch.mutable_data_ptr()) : nullptr, finish},
            target);
}

void split_product(const RegionTensors& tensors, const cuda::Finish& finish, void* output,
                   const cuda::Target& target) {
  const at::Tensor x = with_aligned_rows(as_rows(tensors.x));
  const at::Tensor weight = with_aligned_rows(tensors.weight);
  const sm90::Gemm gemm{.batch = x.size(0),
                        .features = weight.size(0),
                        .depth = x.size(1),
                        .x = x.const_data_ptr(),
                        .x_stride = x.stride(0),
                        .weight = weight.const_data_ptr(),
                        .weight_stride = weight.stride(0),
                        .output = output,
                        .finish = finish};
  const at::Tensor scratch = scratch_like(x, sm90::split_scratch_bytes(gemm));
  sm90::run_split(gemm, scratch.mutable_data_ptr(), target);
}

}  // namespace

// Newer versions have a switch per operation, and throw if asked for the old, common one once they differ.
bool allows_tf32(const Contraction& layer) {
  const char* const override_value = std::getenv("NVIDIA_TF32_OVERRIDE");
  if (override_value != nullptr && std::string_view(override_value) == "0") return false;
  const auto& context = at::globalContext();
#if TORCH_VERSION_MAJOR > 2 || TORCH_VERSION_MINOR >= 10
  const auto operation = layer.is_convolution() ? at::Float32Op::CONV : at::Float32Op::MATMUL;
  return context.float32Precision(at::Float32Backend::CUDA, operation) == at::Float32Precision::TF32;
#else
  return layer.is_convolution() ? context.allowTF32CuDNN() : context.allowTF32CuBLAS();
#endif
}

cudaStream_t current_stream() { return c10::cuda::getCurrentCUDAStream(); }

bool is_capturing(c10::Device device) {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  cuda::check(cudaStreamIsCapturing(c10::cuda::getCurrentCUDAStream(device.index()), &status),
              "asking about a capture");
  return status != cudaStreamCaptureStatusNone;
}

// Remembered, because a small problem is over in a few microseconds.
plan::Gpu gpu_of(c10::Device device) {
  if (!device.is_cuda()) return {};
  thread_local c10::DeviceIndex index = -1;
  thread_local plan::Gpu gpu;
  if (index != device.index()) {
    const int architecture = cuda::architecture_of(device.index());
    gpu = {architecture, cuda::attribute_of(device.index(), cudaDevAttrMultiProcessorCount),
           cuda::can_compile_for(architecture)};
    index = device.index();
  }
  return gpu;
}

plan::LayerStep describe_layer(const plan::Region& region, const RegionTensors& tensors) {
  const at::Tensor& x = tensors.x;
  if (x.scalar_type() == at::kDouble || x.numel() == 0 || tensors.weight.numel() == 0) return {};
  plan::LayerStep step = shapes_of(region, tensors);
  step.products = products_for(region.layer, x);
  return step;
}

void run_engine(const plan::Choice& choice, const Contraction& layer, const RegionTensors& tensors,
                cuda::Finish finish, void* output) {
  const plan::Gpu gpu = gpu_of(tensors.x.device());
  const cuda::Target target{current_stream(), gpu.multiprocessors};
  if (choice.product) return stream_product(*choice.product, layer, tensors, finish, output, target);
  if (choice.direct) {
    return cuda::direct::run(*choice.direct, tensors.x.const_data_ptr(),
                             first_tap_of(tensors.weight, choice.direct->shape), output, finish,
                             target.stream);
  }
  // With no stage to choose, the prebuilt GEMM is as fast, and nobody waits for a compiler.
  finish.specialise = gpu.specialises && (choice.convolution || finish.tail != nullptr ||
                                          finish.sink != nullptr || finish.epilogue.chain.size > 0);
  if (!choice.convolution) return split_product(tensors, finish, output, target);
  const at::Tensor x = tensors.x.contiguous();
  const bool reverses = layer.transposed && !choice.convolution->transposed;
  const at::Tensor weight =
      (reverses ? tensors.weight.transpose(0, 1).flip({2, 3}) : tensors.weight).contiguous();
  const at::Tensor scratch = scratch_like(x, scratch_bytes(*choice.convolution));
  sm90::run({*choice.convolution, x.const_data_ptr(), weight.const_data_ptr(), output, finish},
            products_for(layer, x), scratch.mutable_data_ptr(), target);
}

void run_box(const plan::BoxLaunch& box, const cuda::KernelName& kernel, cuda::Addresses addresses,
             const RegionTensors& tensors) {
  const at::Tensor bias = tensors.bias.defined() ? tensors.bias.contiguous() : tensors.bias;
  const at::Tensor scratch = scratch_like(tensors.x, box.plan.scratch_bytes());
  sm90::run({box.plan, box.sink, kernel, addresses, tensors.x.const_data_ptr(),
             first_tap_of(tensors.weight, box.plan.shape), bias.defined() ? bias.const_data_ptr() : nullptr,
             scratch.mutable_data_ptr()},
            {current_stream(), gpu_of(tensors.x.device()).multiprocessors});
}

void run_sweep(const cuda::SweepLaunch& sweep, const cuda::KernelName& kernel, cuda::Addresses addresses) {
  cuda::run(sweep, kernel, addresses, current_stream());
}

}  // namespace fusebench::ops
