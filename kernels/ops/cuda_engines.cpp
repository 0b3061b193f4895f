#include "kernels/ops/cuda_engines.h"

#include <ATen/Context.h>
#include <c10/cuda/CUDAStream.h>

#include "kernels/cuda/sm90_conv.h"
#include "kernels/cuda/sm90_gemm.h"
#include "kernels/cuda/sm90_gemm_choice.h"
#include "kernels/ops/arguments.h"
#include "kernels/ops/aten.h"
#include "kernels/ops/lowering.h"

namespace fusebench::ops {
namespace {

namespace sm90 = cuda::sm90;
using epilogue::round_up;

struct Gpu {
  int index = -1;
  int major = 0;
  int multiprocessors = 0;
};

// Remembered, because a small problem is over in a few microseconds.
const Gpu& gpu_of(const at::Tensor& tensor) {
  thread_local Gpu gpu;
  if (gpu.index != tensor.get_device()) {
    const auto attribute = [&](cudaDeviceAttr which) {
      int value = 0;
      cuda::check(cudaDeviceGetAttribute(&value, which, tensor.get_device()), "reading a device attribute");
      return value;
    };
    gpu = {tensor.device().index(), attribute(cudaDevAttrComputeCapabilityMajor),
           attribute(cudaDevAttrMultiProcessorCount)};
  }
  return gpu;
}

// Newer versions have a switch per operation, and throw if asked for the old, common one once they differ.
bool allows_tf32(const Layer& layer) {
  const auto& context = at::globalContext();
#if TORCH_VERSION_MAJOR > 2 || TORCH_VERSION_MINOR >= 10
  const auto operation = layer.is_convolution() ? at::Float32Op::CONV : at::Float32Op::MATMUL;
  return context.float32Precision(at::Float32Backend::CUDA, operation) == at::Float32Precision::TF32;
#else
  return layer.is_convolution() ? context.allowTF32CuDNN() : context.allowTF32CuBLAS();
#endif
}

at::Tensor scratch_like(const at::Tensor& tensor, int64_t bytes) {
  return at::empty({bytes}, tensor.options().dtype(at::kByte));
}

sm90::Products products_for(const Layer& layer, const at::Tensor& x) {
  if (x.scalar_type() == at::kHalf) return sm90::Products::Float16;
  if (x.scalar_type() == at::kBFloat16) return sm90::Products::BFloat16;
  return allows_tf32(layer) ? sm90::Products::Tf32 : sm90::Products::Split;
}

bool has_aligned_rows(const at::Tensor& matrix) {
  return matrix.stride(1) == 1 && matrix.stride(0) * matrix.element_size() % 16 == 0 &&
         matrix.stride(0) >= matrix.size(1) && reinterpret_cast<uintptr_t>(matrix.const_data_ptr()) % 16 == 0;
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

std::optional<EngineResult> matrix_product(const Layer& layer, const Stages& stages, const Operands& operands,
                                           const cuda::Target& target) {
  const sm90::Products products = products_for(layer, operands.x);
  const at::Tensor flat = operands.x.dim() == 2 ? operands.x : operands.x.reshape({-1, operands.x.size(-1)});
  const sm90::GemmShape shape{.batch = flat.size(0),
                              .features = operands.weight.size(0),
                              .depth = flat.size(1),
                              .x_aligned = has_aligned_rows(flat),
                              .weight_aligned = has_aligned_rows(operands.weight)};
  if (!sm90::gemm_pays(shape, products, target.multiprocessors)) return std::nullopt;
  const at::Tensor x = with_aligned_rows(flat);
  const at::Tensor weight = with_aligned_rows(operands.weight);
  const at::Tensor output = empty_output(layer, operands);
  const sm90::Gemm gemm{.batch = shape.batch,
                        .features = shape.features,
                        .depth = shape.depth,
                        .x = x.const_data_ptr(),
                        .x_stride = x.stride(0),
                        .weight = weight.const_data_ptr(),
                        .weight_stride = weight.stride(0),
                        .output = output.mutable_data_ptr(),
                        .epilogue = make_epilogue(stages, operands.bias, operands.parameter)};
  if (products != sm90::Products::Split) {
    sm90::run_direct(gemm, products, target);
    return EngineResult{output, "sm90_gemm"};
  }
  const at::Tensor scratch = scratch_like(x, sm90::split_scratch_bytes(gemm));
  sm90::run_split(gemm, scratch.mutable_data_ptr(), target);
  return EngineResult{output, "sm90_split_gemm"};
}

std::optional<EngineResult> implicit_gemm(const Layer& layer, const Stages& stages, const Operands& operands,
                                          const cuda::Target& target) {
  const bool transposed = layer.kind == LayerKind::TransposedConvolution;
  const int64_t stride = transposed ? 2 : 1;
  // cuDNN needs no transposes for channels-last tensors, which leaves little to win.
  if (layer.stride != Layer::Pair{stride, stride} ||
      output_format(layer, operands) != at::MemoryFormat::Contiguous)
    return std::nullopt;
  const sm90::Products products = products_for(layer, operands.x);
  const c10::SymDimVector symbolic_sizes = output_sizes(layer, operands);
  const at::IntArrayRef sizes = c10::asIntArrayRefUnchecked(symbolic_sizes).slice(symbolic_sizes.size() - 3);
  const sm90::ConvShape shape{.transposed = transposed,
                              .batch = operands.x.dim() == 4 ? operands.x.size(0) : 1,
                              .in_channels = operands.x.size(-3),
                              .height = operands.x.size(-2),
                              .width = operands.x.size(-1),
                              .out_channels = sizes[0],
                              .out_height = sizes[1],
                              .out_width = sizes[2],
                              .kernel_height = operands.weight.size(2),
                              .kernel_width = operands.weight.size(3),
                              .pad_height = layer.padding[0],
                              .pad_width = layer.padding[1]};
  if (!sm90::convolution_pays(shape, products)) return std::nullopt;
  const auto plan = sm90::plan_convolution(shape, products);
  if (!plan) return std::nullopt;
  const at::Tensor x = operands.x.contiguous();
  const at::Tensor weight = operands.weight.contiguous();
  const at::Tensor output = empty_output(layer, operands);
  const at::Tensor scratch = scratch_like(x, scratch_bytes(*plan));
  sm90::run({*plan, x.const_data_ptr(), weight.const_data_ptr(), output.mutable_data_ptr(),
             make_epilogue(stages, operands.bias, operands.parameter)},
            products, scratch.mutable_data_ptr(), target);
  return EngineResult{output, products == sm90::Products::Split ? "sm90_split_conv" : "sm90_conv"};
}

}  // namespace

cudaStream_t current_stream() { return c10::cuda::getCurrentCUDAStream(); }

std::optional<EngineResult> run_single_kernel(const Layer& layer, const Stages& stages,
                                              const Operands& operands) {
  const at::Tensor& x = operands.x;
  const Gpu& gpu = gpu_of(x);
  if (gpu.major != 9 || x.scalar_type() == at::kDouble || x.numel() == 0 || operands.weight.numel() == 0)
    return std::nullopt;
  const cuda::Target target{current_stream(), gpu.multiprocessors};
  return (layer.is_convolution() ? implicit_gemm : matrix_product)(layer, stages, operands, target);
}

}  // namespace fusebench::ops
