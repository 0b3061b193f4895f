#include "kernels/ops/compute.h"

#include <c10/core/DeviceGuard.h>

#include <set>

#include "kernels/cpu/pointwise.h"
#include "kernels/cpu/tail_pass.h"
#include "kernels/ops/aten.h"
#include "kernels/ops/box_product.h"
#include "kernels/ops/call.h"
#include "kernels/ops/chains.h"
#include "kernels/ops/cuda_engines.h"
#include "kernels/ops/cudnn.h"
#include "kernels/plan/plan.h"

namespace fusebench::ops {
namespace {

using graph::Contraction;
using plan::dtype_of;
using plan::Engine;
using plan::Region;

thread_local std::string_view latest_engine;

at::Tensor contiguous_if_defined(const at::Tensor& tensor) {
  return tensor.defined() ? tensor.contiguous() : tensor;
}

template <class Pass>
void run_pass_on([[maybe_unused]] at::Device device, const Pass& pass) {
#if FUSEBENCH_HAS_CUDA
  if (device.is_cuda()) {
    if constexpr (std::is_same_v<Pass, epilogue::TailPass>) {
      return cuda::run_pass(pass, gpu_of(device).specialises, current_stream());
    } else {
      return cuda::run_pass(pass, current_stream());
    }
  }
#endif
  cpu::run_pass(pass);
}

int64_t partial_sum_rows([[maybe_unused]] at::Device device, const epilogue::BackwardPass& pass) {
#if FUSEBENCH_HAS_CUDA
  if (device.is_cuda()) return cuda::partial_sum_rows(pass);
#endif
  return cpu::partial_sum_rows(pass.extent);
}

// `tensor` with its elements in the same order in memory as those of `dense`. Copies into `dense` if need be.
at::Tensor laid_out_like(const at::Tensor& tensor, const at::Tensor& dense) {
  return tensor.strides() == dense.strides() ? tensor : dense.copy_(tensor);
}

// `dense_strides` are those that empty_like gives it.
at::Tensor without_gaps(const at::Tensor& tensor, at::IntArrayRef dense_strides) {
  return tensor.strides() == dense_strides ? tensor : at::empty_like(tensor).copy_(tensor);
}

at::Tensor library_product(const Contraction& layer, const RegionTensors& tensors, const at::Tensor& bias) {
  if (!layer.is_convolution()) return at::linear(tensors.x, tensors.weight, bias);
  const bool batched = tensors.x.dim() == tensors.weight.dim();
  const at::Tensor product =
      at::convolution(batched ? tensors.x : tensors.x.unsqueeze(0), tensors.weight, bias, layer.stride,
                      layer.padding, layer.dilation, layer.transposed, layer.output_padding, layer.groups);
  return batched ? product : product.squeeze(0);
}

bool leaves_bias_to_library(const Contraction& layer, const at::Tensor& x) {
  // cuDNN adds it in a pass.
  if (layer.is_convolution() && !x.is_cpu()) return false;
  // A 16-bit product is rounded when it is stored. The library adds the bias before that, and so must we.
  if (x.element_size() == 2) return true;
  // MKL and oneDNN add it as they go, but oneDNN takes a slow pass for that of a transposed convolution.
  if (x.is_cpu()) return !layer.transposed;
  // cuBLAS picks other kernels when it has a bias. For few rows those are the faster, elsewhere often not.
  const int64_t depth = x.size(-1);
  return x.numel() <= 4 * depth || (x.numel() <= 16 * depth && depth <= 1024);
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

// So that a name stays valid.
std::string_view kept_name(const std::string& name) {
  thread_local std::set<std::string> names;
  return *names.insert(name).first;
}

// How one call of a region runs.
struct Route {
  Route(const Region& region, const RegionTensors& tensors, const plan::Gpu& gpu)
      : chain(chain_of(region, tensors)) {
    if (!region.layer.exists()) return;
    const auto is_double = [](const at::Tensor& operand) { return operand.scalar_type() == at::kDouble; };
    tail_is_in_engine =
        chain || (gpu.specialises && region.output_dtypes == std::vector{dtype_of(tensors.x.scalar_type())} &&
                  region.tail.inputs <= epilogue::kMaxForwardInputs &&
                  region.tail.steps.size() <= epilogue::kMaxForwardSteps &&
                  std::ranges::none_of(tensors.operands, is_double));
    step = gpu.architecture > 0 ? describe_layer(region, tensors) : plan::LayerStep{};
    // The library adds a linear layer's bias as it goes, and a convolution's in a pass.
    step.saves_a_pass = tail_is_in_engine && (!region.tail.steps.empty() ||
                                              (region.layer.is_convolution() && region.layer.has_bias));
    step.tail_instructions = tail_is_in_engine ? instructions_of(region.tail) : 0;
    step.suits_cudnn = step.product && chain && suits_cudnn(region.layer, *chain, tensors);
    choice = choose_engine(step, gpu, region.engine);
    if (choice.engine == Engine::Cudnn && tensors.x.is_cuda() &&
        !cudnn_passes_nan_on(region.layer, tensors)) {
      step.suits_cudnn = false;
      choice = choose_engine(step, gpu, region.engine);
    }
    tail_is_in_engine = tail_is_in_engine && choice.engine != Engine::Library;
  }

  [[nodiscard]] std::string_view name(const Region& region, c10::Device device) const {
    if (tail_is_in_engine) return name_of(choice.engine);
    std::string layer(choice.engine == Engine::Library ? "libtorch" : name_of(choice.engine));
    return kept_name((region.layer.exists() ? layer + "+" : "") +
                     (device.is_cuda() ? "cuda_pass" : "cpu_pass"));
  }

  std::optional<Chain> chain;
  plan::LayerStep step;
  plan::Choice choice;
  bool tail_is_in_engine = false;
};

at::Tensor parameter_of(const Region& region, const RegionTensors& tensors) {
  return region.tail.inputs == 2 ? tensors.operands[0].contiguous() : at::Tensor();
}

void engine_product(const Route& route, const Region& region, const RegionTensors& tensors,
                    const at::Tensor& bias, const at::Tensor& product) {
  if (route.choice.box)
    return box_product(route.choice.box, region, tensors, route.tail_is_in_engine, product);
  const bool runs_chain = route.tail_is_in_engine && route.chain;
  const at::Tensor parameter = runs_chain ? parameter_of(region, tensors) : at::Tensor();
  cuda::Finish finish{.epilogue = make_epilogue(runs_chain ? *route.chain : Chain{}, bias, parameter),
                      .is_summed = region.is_summed};
  Tensors operands;
  std::optional<epilogue::TailPass> tail;
  if (route.tail_is_in_engine && !route.chain) {
    finish.tail = &tail.emplace(to_pass(region.tail));
    describe_inputs(region.layer, product, operands = tensors.operands, 1, *tail);
  }
  run_engine(route.choice, region.layer, tensors, finish, product.mutable_data_ptr());
}

// `product`, if there is one, is overwritten.
at::Tensor chain_pass(const Region& region, const RegionTensors& tensors, const Chain& chain,
                      const at::Tensor& product, const at::Tensor& bias) {
  at::Tensor result = product.defined() ? product : empty_result(region, tensors, tensors.x.scalar_type());
  const at::Tensor input = product.defined() ? product : laid_out_like(tensors.x, result);
  const at::Tensor parameter = parameter_of(region, tensors);
  const epilogue::Epilogue epilogue = make_epilogue(chain, bias, parameter);
  if (epilogue.chain.size > 0 || !epilogue.channel.empty() || !product.defined()) {
    run_pass_on(result.device(),
                epilogue::ForwardPass{dtype_of(result.scalar_type()), extent_of(region.layer, result),
                                      input.const_data_ptr(), result.mutable_data_ptr(), epilogue});
  }
  return result;
}

// Likewise.
Tensors tail_pass(const Region& region, const RegionTensors& tensors, at::Tensor product,
                  const at::Tensor& bias) {
  Tensors inputs = tensors.operands;
  if (product.defined()) inputs.insert(inputs.begin(), product);
  epilogue::Expression tail{.inputs = region.tail.inputs};
  std::vector<epilogue::Ref> refs(tail.inputs);
  for (int i = 0; i < tail.inputs; ++i) refs[i] = epilogue::input_ref(i);
  if (bias.defined()) {
    c10::DimVector sizes(-channel_dimension(region.layer), 1);
    sizes[0] = -1;
    inputs.push_back(bias.view(sizes));
    refs[0] = tail.binary(epilogue::Op::AddParameter, refs[0], epilogue::input_ref(tail.inputs++), 1);
  }
  tail.outputs = tail.append(region.tail, refs);
  epilogue::TailPass pass = to_pass(tail);
  Tensors results;
  for (const epilogue::Dtype dtype : region.output_dtypes) {
    const bool reuses_product = product.defined() && product.scalar_type() == scalar_type_of(dtype);
    at::Tensor result =
        reuses_product ? std::exchange(product, {}) : empty_result(region, tensors, scalar_type_of(dtype));
    pass.outputs[results.size()].data = result.mutable_data_ptr();
    pass.outputs[results.size()].dtype = dtype;
    results.push_back(std::move(result));
  }
  describe_inputs(region.layer, results[0], inputs, 0, pass);
  run_pass_on(results[0].device(), pass);
  return results;
}

}  // namespace

std::string_view last_engine() { return latest_engine; }

void set_last_engine(const std::string& name) { latest_engine = kept_name(name); }

std::string_view engine_for(const Region& region, const RegionTensors& tensors, c10::Device device) {
  return Route(region, tensors, gpu_of(device)).name(region, device);
}

plan::LayerStep layer_step_of(const Region& region, const RegionTensors& tensors, const plan::Gpu& gpu) {
  return Route(region, tensors, gpu).step;
}

Tensors compute_forward(const Region& region, const RegionTensors& tensors) {
  const KernelScope scope(tensors.x);
  const Route route(region, tensors, gpu_of(tensors.x.device()));
  latest_engine = route.name(region, tensors.x.device());
  if (route.choice.engine == Engine::Cudnn)
    return {laid_out_as_result(region, tensors, run_cudnn(region.layer, tensors))};
  at::Tensor bias = contiguous_if_defined(tensors.bias);
  at::Tensor product;
  if (route.choice.engine != Engine::Library) {
    product = empty_result(region, tensors, tensors.x.scalar_type());
    engine_product(route, region, tensors, bias, product);
    if (route.tail_is_in_engine) return {product};
    bias.reset();
  } else if (region.layer.exists()) {
    const bool takes_bias = leaves_bias_to_library(region.layer, tensors.x);
    product = laid_out_as_result(region, tensors,
                                 library_product(region.layer, tensors, takes_bias ? bias : at::Tensor()));
    if (takes_bias) bias.reset();
  }
  return route.chain ? Tensors{chain_pass(region, tensors, *route.chain, product, bias)}
                     : tail_pass(region, tensors, product, bias);
}

at::Tensor empty_gradient(const at::Tensor& saved, bool turns) {
  return at::empty_like(saved, {}, turns ? at::MemoryFormat::ChannelsLast : at::MemoryFormat::Preserve);
}

std::tuple<at::Tensor, at::Tensor> compute_chain_backward(const Region& region, const at::Tensor& upstream,
                                                          const at::Tensor& saved,
                                                          const at::Tensor& parameter, bool from_output,
                                                          bool turns) {
  const KernelScope scope(saved);
  const std::optional<Chain> chain = as_chain(region.tail);
  TORCH_CHECK(chain, "fusebench: the tail is no chain");
  const auto derivative =
      from_output ? derivative_from_output(*chain) : epilogue::Derivative<double>{.chain = *chain};
  TORCH_CHECK(derivative, "fusebench: the chain's output does not tell its derivative");
  const at::Tensor gradient = empty_gradient(saved, turns);
  const at::Tensor dense_upstream = turns ? upstream.contiguous() : laid_out_like(upstream, gradient);
  const at::Tensor dense_saved = turns ? saved.contiguous() : without_gaps(saved, gradient.strides());
  const at::Tensor dense_parameter = contiguous_if_defined(parameter);
  epilogue::BackwardPass pass{.dtype = dtype_of(saved.scalar_type()),
                              .extent = extent_of(region.layer, dense_saved),
                              .upstream = dense_upstream.const_data_ptr(),
                              .saved = dense_saved.const_data_ptr(),
                              .input_gradient = gradient.mutable_data_ptr(),
                              .channel = channel_values({}, dense_parameter),
                              .derivative = *derivative,
                              .turns = turns};
  const int64_t rows = region.layer.exists() ? partial_sum_rows(saved.device(), pass) : 0;
  const auto sum_type = saved.scalar_type() == at::kDouble ? at::kDouble : at::kFloat;
  const at::Tensor partial_sums = at::empty({rows, 2, pass.extent.channels}, saved.options().dtype(sum_type));
  if (rows > 0) pass.partial_sums = partial_sums.mutable_data_ptr();
  run_pass_on(saved.device(), pass);
  return {gradient, partial_sums.sum(0)};
}

}  // namespace fusebench::ops
