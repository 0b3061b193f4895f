#include "kernels/ops/autograd.h"

#include <ATen/EmptyTensor.h>
#include <ATen/ExpandUtils.h>
#include <torch/csrc/autograd/custom_function.h>

#include "kernels/ops/aten.h"
#include "kernels/ops/chains.h"
#include "kernels/ops/cuda_engines.h"
#include "kernels/ops/primitives.h"
#include "kernels/plan/plan.h"

namespace fusebench::ops {
namespace {

using graph::Contraction;
using plan::Region;
using torch::autograd::AutogradContext;

// The layer alone, which gets the same engines as the forward pass unless one of ours was forced.
at::Tensor product_of(const Region& region, const Contraction& layer, at::TensorList tensors,
                      const std::vector<int64_t>& order = {}) {
  return call_region(
      encode(Region{.layer = layer,
                    .tail = {.inputs = 1, .outputs = {epilogue::input_ref(0)}},
                    .output_dtypes = {plan::dtype_of(tensors[0].scalar_type())},
                    .order = order,
                    .engine = region.engine == plan::Engine::Library ? region.engine : plan::Engine::Auto}),
      tensors)[0];
}

// One call of the backward pass. It fills in a gradient for each tensor that wants one.
class Backward {
 public:
  Backward(const std::string& text, const Tensors& inputs, std::vector<bool> wanted)
      : text_(text),
        region_(region_of(text)),
        inputs_(inputs),
        tensors_(*region_, inputs),
        wanted_(std::move(wanted)),
        gradients_(inputs.size()) {}

  // An output that the loss does not use has an undefined gradient.
  Tensors run(const Tensors& upstream, const at::Tensor& output) {
    if (std::ranges::none_of(upstream, &at::Tensor::defined)) return gradients_;
    const at::Tensor by_product =
        chain_of(*region_, tensors_) ? through_chain(upstream[0], output) : through_tail(upstream);
    if (layer().exists() && (wanted_[0] || wanted_[1]))
      layer().is_convolution() ? through_convolution(by_product) : through_linear(by_product);
    return gradients_;
  }

 private:
  [[nodiscard]] const Contraction& layer() const { return region_->layer; }

  // Computing it again keeps the forward pass a single kernel, and holds no second tensor of its size.
  [[nodiscard]] at::Tensor product() const {
    return product_of(*region_, layer(), at::TensorList(inputs_).slice(0, layer().tensors()), region_->order);
  }

  void give(size_t index, const at::Tensor& sum) {
    const at::Tensor& input = inputs_[index];
    gradients_[index] =
        sum.to(input.scalar_type(), /*non_blocking=*/false, /*copy=*/true).reshape_symint(input.sym_sizes());
  }

  // On tensor cores, cuDNN and the streaming engine would each copy a planar gradient to channels-last. The
  // pass can write it so at no cost, but ATen must then turn x, which it does more slowly than cuDNN.
  [[nodiscard]] bool pays_to_turn(const at::Tensor& saved) const {
    const at::Tensor& x = tensors_.x;
    const auto is_planar = [](const at::Tensor& tensor) {
      return tensor.dim() == 4 && tensor.suggest_memory_format() == at::MemoryFormat::Contiguous;
    };
    if (!x.is_cuda() || !wanted_[1] || layer().spatial_dimensions() != 2 || layer().groups != 1 ||
        !is_planar(x) || !is_planar(tensors_.weight) || !is_planar(saved))
      return false;
    const bool uses_tensor_cores =
        x.element_size() == 2 || (x.scalar_type() == at::kFloat && allows_tf32(layer()));
    const int64_t stride_area = layer().stride[0] * layer().stride[1];
    // The gradient of a strided convolution's input goes to engines that read planes.
    return uses_tensor_cores && (layer().transposed || stride_area == 1) && x.sym_size(1) % 8 == 0 &&
           saved.sym_size(1) % 8 == 0 && saved.sym_size(1) * stride_area >= x.sym_size(1) * 2;
  }

  at::Tensor through_chain(const at::Tensor& upstream, const at::Tensor& output) {
    if (!layer().exists())
      return gradients_[0] = std::get<0>(call_chain_backward(text_, upstream, inputs_[0], {}, false));
    const at::Tensor parameter = tensors_.operands.empty() ? at::Tensor() : tensors_.operands[0];
    const at::Tensor saved = output.defined() ? output : product();
    is_turned_ = pays_to_turn(saved);
    const auto [gradient, sums] =
        call_chain_backward(text_, upstream, saved, parameter, output.defined(), is_turned_);
    if (layer().has_bias) give(2, sums[0]);
    if (parameter.defined()) give(layer().tensors(), parameter.sym_numel() == 1 ? sums[1].sum() : sums[1]);
    return gradient;
  }

  at::Tensor through_tail(Tensors upstream) {
    epilogue::Expression tail = region_->tail;
    for (size_t k = upstream.size(); k-- > 0;) {
      if (!upstream[k].defined()) tail.outputs.erase(tail.outputs.begin() + static_cast<int64_t>(k));
    }
    std::erase_if(upstream, [](const at::Tensor& gradient) { return !gradient.defined(); });
    Tensors inputs = tensors_.operands;
    std::vector<bool> wanted(wanted_.begin() + layer().tensors(), wanted_.end());
    if (layer().exists()) {
      inputs.insert(inputs.begin(), product());
      wanted.insert(wanted.begin(),
                    std::count(wanted_.begin(), wanted_.begin() + layer().tensors(), true) > 0);
    }
    Region derivative{.tail = derivative_of(tail, wanted), .order = region_->order};
    for (size_t i = 0; i < inputs.size(); ++i) {
      // What is summed next is not rounded first.
      const bool is_summed =
          inputs[i].sym_numel() != upstream[0].sym_numel() && inputs[i].element_size() == 2;
      if (wanted[i])
        derivative.output_dtypes.push_back(plan::dtype_of(is_summed ? at::kFloat : inputs[i].scalar_type()));
    }
    inputs.insert(inputs.end(), upstream.begin(), upstream.end());
    derivative.trailing_ones.resize(inputs.size());
    const Tensors gradients = call_region(encode(derivative), inputs);
    auto next = gradients.begin();
    at::Tensor by_product = layer().exists() && wanted[0] ? *next++ : at::Tensor();
    for (size_t i = 0; i < tensors_.operands.size(); ++i) {
      const size_t index = layer().tensors() + i;
      if (!wanted_[index]) continue;
      const at::Tensor sum = at::sum_to(*next++, tensors_.operands[i].sym_sizes());
      gradients_[index] = sum.to(inputs_[index].scalar_type()).reshape_symint(inputs_[index].sym_sizes());
    }
    if (layer().has_bias && wanted_[2]) {
      c10::SymDimVector channels(-channel_dimension(layer()), 1);
      channels[0] = inputs_[2].sym_size(0);
      give(2, at::sum_to(by_product, channels));
    }
    return by_product;
  }

  void through_linear(const at::Tensor& gradient) {
    const Contraction plain{.kind = Contraction::Kind::Linear};
    const auto columns = [](const at::Tensor& tensor) {
      return (tensor.dim() == 1 ? tensor.unsqueeze(0) : tensor.flatten(0, -2)).t();
    };
    if (wanted_[0]) gradients_[0] = product_of(*region_, plain, {gradient, tensors_.weight.t()});
    if (!wanted_[1]) return;
    const at::Tensor by_weight = product_of(*region_, plain, {columns(gradient), columns(tensors_.x)});
    gradients_[1] = layer().transposed ? by_weight.t() : by_weight;
  }

  // The convolution whose result is the gradient of x. Empty where no engine would take it anyway.
  [[nodiscard]] std::optional<Contraction> reverse_convolution(const at::Tensor& gradient) const {
    if (!gradient.is_cuda() || layer().groups != 1 || region_->engine == plan::Engine::Library) return {};
    Contraction reverse = layer();
    reverse.transposed = !reverse.transposed;
    reverse.has_bias = false;
    for (int64_t axis = 0; axis < reverse.spatial_dimensions(); ++axis) {
      const int64_t stride = reverse.stride[axis];
      if (std::exchange(reverse.output_padding[axis], 0) >= stride) return {};
      if (!reverse.transposed || stride == 1) continue;
      const c10::SymInt unread = tensors_.x.sym_size(axis - reverse.spatial_dimensions()) - 1 +
                                 2 * reverse.padding[axis] -
                                 (tensors_.weight.sym_size(axis + 2) - 1) * reverse.dilation[axis];
      const auto known = unread.maybe_as_int();
      if (!known) return {};
      reverse.output_padding[axis] = *known % stride;
    }
    return reverse;
  }

  void through_convolution(const at::Tensor& gradient) {
    const std::optional<Contraction> reverse = wanted_[0] ? reverse_convolution(gradient) : std::nullopt;
    if (reverse) {
      gradients_[0] = product_of(*region_, *reverse, {gradient, tensors_.weight},
                                 is_turned_ ? std::vector<int64_t>{0, 1, 2, 3} : std::vector<int64_t>{});
    }
    const bool wants_x = wanted_[0] && !reverse;
    if (!wants_x && !wanted_[1]) return;
    const bool batched = tensors_.x.dim() == tensors_.weight.dim();
    const auto as_batch = [&](const at::Tensor& tensor) { return batched ? tensor : tensor.unsqueeze(0); };
    const at::Tensor x =
        is_turned_ ? tensors_.x.contiguous(at::MemoryFormat::ChannelsLast) : as_batch(tensors_.x);
    const auto [by_x, by_weight, by_bias] =
        at::convolution_backward(as_batch(gradient), x, tensors_.weight, c10::nullopt, layer().stride,
                                 layer().padding, layer().dilation, layer().transposed,
                                 layer().output_padding, layer().groups, {wants_x, wanted_[1], false});
    const auto turned_back = [&](const at::Tensor& tensor) {
      return is_turned_ ? tensor.contiguous() : tensor;
    };
    if (wants_x) gradients_[0] = batched ? turned_back(by_x) : by_x.squeeze(0);
    gradients_[1] = turned_back(by_weight);
  }

  const std::string& text_;
  std::shared_ptr<const Region> region_;
  const Tensors& inputs_;
  RegionTensors tensors_;
  std::vector<bool> wanted_;
  Tensors gradients_;
  bool is_turned_ = false;  // the gradient by the layer's result, to channels-last
};

// The caller may overwrite an operand whose values the derivative does not need, such as a residual.
void release_unread_operands(const Region& region, Tensors& saved) {
  if (std::ranges::any_of(region.tail.steps,
                          [](const epilogue::Term& term) { return term.part != epilogue::Part::Value; }))
    return;
  const epilogue::Expression derivative = derivative_of(region.tail, std::vector(region.tail.inputs, true));
  for (int from_end = 1; from_end <= region.operands(); ++from_end) {
    at::Tensor& operand = saved.end()[-from_end];
    if (!reads(derivative, region.tail.inputs - from_end)) operand = operand.variable_data();
  }
}

class RegionFunction : public torch::autograd::Function<RegionFunction> {
 public:
  static Tensors forward(AutogradContext* context, at::TensorList inputs, const std::string& text) {
    const at::AutoDispatchBelowADInplaceOrView below_autograd;
    Tensors outputs = call_region(text, inputs);
    context->saved_data["region"] = text;
    Tensors saved = inputs.vec();
    const auto region = region_of(text);
    const std::optional<Chain> chain =
        region->layer.exists() ? chain_of(*region, RegionTensors(*region, inputs)) : std::nullopt;
    if (region->operands() > 0) release_unread_operands(*region, saved);
    context->set_materialize_grads(false);
    saved.emplace_back();
    if (chain && derivative_from_output(*chain)) {
      // The caller may overwrite the output, as it may the reference's. So autograd gets an alias whose
      // version it cannot object to, and an empty tensor shares the true one.
      saved.back() = outputs[0].variable_data();
      const at::Tensor witness = at::Tensor(at::detail::empty_cpu({0}, at::kByte));
      witness.unsafeGetTensorImpl()->set_version_counter(outputs[0].unsafeGetTensorImpl()->version_counter());
      context->saved_data["witness"] = witness;
      context->saved_data["version"] = witness._version();
    }
    context->save_for_backward(saved);
    return outputs;
  }

  static Tensors backward(AutogradContext* context, const Tensors& upstream) {
    Tensors inputs = context->get_saved_variables();
    at::Tensor output = inputs.back();
    inputs.pop_back();
    if (output.defined() &&
        context->saved_data["witness"].toTensor()._version() != context->saved_data["version"].toInt())
      output.reset();
    std::vector<bool> wanted(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) wanted[i] = context->needs_input_grad(i);
    Tensors gradients =
        Backward(context->saved_data["region"].toStringRef(), inputs, wanted).run(upstream, output);
    gradients.emplace_back();
    return gradients;
  }
};

}  // namespace

bool needs_gradient(at::TensorList tensors) {
  bool any = false;
  for (const at::Tensor& tensor : tensors) {
    if (!tensor.defined()) continue;
    TORCH_CHECK_NOT_IMPLEMENTED(!tensor._fw_grad(/*level=*/0).defined(),
                                "fusebench: forward-mode gradients, as of jvp, are not implemented");
    any = any || tensor.requires_grad();
  }
  return any && c10::GradMode::is_enabled();
}

Tensors with_autograd(const std::string& region, at::TensorList tensors) {
  if (needs_gradient(tensors)) return RegionFunction::apply(tensors, region);
  const at::AutoDispatchBelowADInplaceOrView below_autograd;
  return call_region(region, tensors);
}

}  // namespace fusebench::ops
