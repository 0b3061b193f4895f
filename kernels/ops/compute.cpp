#include "kernels/ops/compute.h"

#include <c10/core/DeviceGuard.h>

#include "kernels/cpu/pointwise.h"
#include "kernels/ops/arguments.h"
#include "kernels/ops/aten.h"
#include "kernels/ops/call.h"
#include "kernels/ops/cuda_engines.h"
#include "kernels/ops/lowering.h"

namespace fusebench::ops {
namespace {

thread_local std::string_view latest_engine;

at::Tensor contiguous_if_defined(const at::Tensor& tensor) {
  return tensor.defined() ? tensor.contiguous() : tensor;
}

template <class Pass>
void run_pass_on([[maybe_unused]] at::Device device, const Pass& pass) {
#if FUSEBENCH_HAS_CUDA
  if (device.is_cuda()) return cuda::run_pass(pass, current_stream());
#endif
  cpu::run_pass(pass);
}

int64_t partial_sum_rows([[maybe_unused]] at::Device device, const epilogue::Extent& extent) {
#if FUSEBENCH_HAS_CUDA
  if (device.is_cuda()) return cuda::partial_sum_rows(extent);
#endif
  return cpu::partial_sum_rows(extent);
}

// `tensor` with its elements in the same order in memory as those of `dense`. Copies into `dense` if need be.
at::Tensor laid_out_like(const at::Tensor& tensor, const at::Tensor& dense) {
  return tensor.strides() == dense.strides() ? tensor : dense.copy_(tensor);
}

at::Tensor library_product(const Layer& layer, const Operands& operands, const at::Tensor& bias) {
  if (!layer.is_convolution()) return at::linear(operands.x, operands.weight, bias).contiguous();
  const bool batched = operands.x.dim() == 4;
  const at::Tensor product = at::convolution(
      batched ? operands.x : operands.x.unsqueeze(0), operands.weight, bias, layer.stride, layer.padding,
      /*dilation=*/{1, 1}, layer.kind == LayerKind::TransposedConvolution, layer.output_padding,
      /*groups=*/1);
  return (batched ? product : product.squeeze(0)).contiguous(output_format(layer, operands));
}

bool leaves_bias_to_library(const Layer& layer, const at::Tensor& x) {
  // A 16-bit product is rounded when it is stored. Where the library adds the bias before that, so must we.
  if (x.element_size() == 2) return !layer.is_convolution() || x.is_cpu();
  if (layer.is_convolution() || layer.library_only || x.is_cpu()) return false;
  // cuBLAS picks other kernels when it has a bias. For few rows those are the faster, elsewhere often not.
  const int64_t depth = x.size(-1);
  return x.numel() <= 4 * depth || (x.numel() <= 16 * depth && depth <= 1024);
}

at::Tensor library_product_and_pass(const Layer& layer, const Stages& stages, const Operands& operands) {
  const bool bias_in_library = leaves_bias_to_library(layer, operands.x);
  const at::Tensor result = library_product(layer, operands, bias_in_library ? operands.bias : at::Tensor());
  const auto epilogue =
      make_epilogue(stages, bias_in_library ? at::Tensor() : operands.bias, operands.parameter);
  if (epilogue.chain.size > 0 || !epilogue.channel.empty()) {
    run_pass_on(result.device(),
                epilogue::ForwardPass{dtype_of(result), extent_of(layer, result), result.const_data_ptr(),
                                      result.mutable_data_ptr(), epilogue});
  }
  return result;
}

at::Tensor pointwise(const Stages& stages, const at::Tensor& x) {
  at::Tensor result = at::empty_like(x);
  const at::Tensor input = laid_out_like(x, result);
  run_pass_on(x.device(), epilogue::ForwardPass{dtype_of(x), extent_of({}, result), input.const_data_ptr(),
                                                result.mutable_data_ptr(), make_epilogue(stages, {}, {})});
  return result;
}

// Sets the device, and keeps autocast from changing the dtype of the library's products behind our back.
class KernelScope {
 public:
  explicit KernelScope(const at::Tensor& tensor) : device_(tensor.device()) {
    TORCH_CHECK(tensor.is_cpu() || (FUSEBENCH_HAS_CUDA && tensor.is_cuda()),
                "this build of fusebench has no kernels for ", tensor.device());
  }

 private:
  c10::DeviceGuard device_;
  c10::impl::ExcludeDispatchKeyGuard no_autocast_{c10::autocast_dispatch_keyset};
};

}  // namespace

std::string_view last_engine() { return latest_engine; }

at::Tensor compute_forward(const Layer& layer, const Stages& stages, const Operands& operands) {
  const KernelScope scope(operands.x);
  const bool on_cpu = operands.x.is_cpu();
  if (layer.kind == LayerKind::None) {
    latest_engine = on_cpu ? "cpu_pass" : "cuda_pass";
    return pointwise(stages, operands.x);
  }
  const Operands ready{operands.x, operands.weight, contiguous_if_defined(operands.bias),
                       contiguous_if_defined(operands.parameter)};
#if FUSEBENCH_HAS_CUDA
  if (!on_cpu && !layer.library_only) {
    if (auto fused = run_single_kernel(layer, stages, ready)) {
      latest_engine = fused->engine;
      return std::move(fused->output);
    }
  }
#endif
  latest_engine = on_cpu ? "libtorch+cpu_pass" : "libtorch+cuda_pass";
  return library_product_and_pass(layer, stages, ready);
}

std::tuple<at::Tensor, at::Tensor> compute_epilogue_backward(const Layer& layer, const Stages& stages,
                                                             const at::Tensor& upstream,
                                                             const at::Tensor& saved,
                                                             const at::Tensor& parameter) {
  const KernelScope scope(saved);
  const at::Tensor gradient = at::empty_like(saved);
  const at::Tensor dense_upstream = laid_out_like(upstream, gradient);
  const at::Tensor dense_saved =
      saved.strides() == gradient.strides() ? saved : at::empty_like(saved).copy_(saved);
  const at::Tensor dense_parameter = contiguous_if_defined(parameter);
  const epilogue::Extent extent = extent_of(layer, gradient);
  const int64_t rows = layer.kind == LayerKind::None ? 0 : partial_sum_rows(saved.device(), extent);
  const auto sum_type = saved.scalar_type() == at::kDouble ? at::kDouble : at::kFloat;
  const at::Tensor partial_sums = at::empty({rows, 2, extent.channels}, saved.options().dtype(sum_type));
  run_pass_on(saved.device(),
              epilogue::BackwardPass{.dtype = dtype_of(saved),
                                     .extent = extent,
                                     .upstream = dense_upstream.const_data_ptr(),
                                     .saved = dense_saved.const_data_ptr(),
                                     .input_gradient = gradient.mutable_data_ptr(),
                                     .partial_sums = rows > 0 ? partial_sums.mutable_data_ptr() : nullptr,
                                     .channel = channel_values({}, dense_parameter),
                                     .derivative = make_derivative(layer, stages)});
  return {gradient, partial_sums.sum(0)};
}

}  // namespace fusebench::ops
