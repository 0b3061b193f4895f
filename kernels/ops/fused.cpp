// Autograd for fused(). The backward pass is the epilogue's derivative fused with the sums for the bias and
// the parameter, then the layer's two gradient products.
#include "kernels/ops/fused.h"

#include <torch/csrc/autograd/custom_function.h>

#include "kernels/ops/arguments.h"
#include "kernels/ops/aten.h"
#include "kernels/ops/lowering.h"
#include "kernels/ops/primitives.h"

namespace fusebench::ops {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

struct LayerGradients {
  at::Tensor x, weight;
};

// Both products are linear layers themselves, and so get the same engines as the forward pass.
LayerGradients linear_gradients(const Layer& layer, const at::Tensor& gradient, const at::Tensor& x,
                                const at::Tensor& weight, std::array<bool, 2> wanted) {
  const Recipe product = encode(layer, {});
  const auto as_matrix = [](const at::Tensor& tensor) {
    return tensor.dim() == 1 ? tensor.unsqueeze(0) : tensor.flatten(0, -2);
  };
  LayerGradients result;
  if (wanted[0]) result.x = call_fused(product, {gradient, weight.t()});
  if (wanted[1]) result.weight = call_fused(product, {as_matrix(gradient).t(), as_matrix(x).t()});
  return result;
}

LayerGradients convolution_gradients(const Layer& layer, const at::Tensor& gradient, const at::Tensor& x,
                                     const at::Tensor& weight, std::array<bool, 2> wanted) {
  const bool batched = x.dim() == 4;
  const auto as_batch = [&](const at::Tensor& tensor) { return batched ? tensor : tensor.unsqueeze(0); };
  const auto [by_x, by_weight, by_bias] = at::convolution_backward(
      as_batch(gradient), as_batch(x), weight, c10::nullopt, layer.stride, layer.padding, /*dilation=*/{1, 1},
      layer.kind == LayerKind::TransposedConvolution, layer.output_padding, /*groups=*/1,
      {wanted[0], wanted[1], false});
  return {wanted[0] && !batched ? by_x.squeeze(0) : by_x, by_weight};
}

class FusedFunction : public torch::autograd::Function<FusedFunction> {
 public:
  static at::Tensor forward(AutogradContext* context, const at::Tensor& x, const OptionalTensor& weight,
                            const OptionalTensor& bias, const OptionalTensor& parameter, const Layer& layer,
                            const Stages& stages) {
    const at::AutoDispatchBelowADInplaceOrView below_autograd;
    const Operands operands{x, or_undefined(weight), or_undefined(bias), or_undefined(parameter)};
    const Recipe recipe = encode(layer, stages);
    context->saved_data["structure"] = recipe.structure;
    context->saved_data["constants"] = recipe.constants;
    at::Tensor output = call_fused(recipe, operands);
    const bool from_output = make_derivative(layer, stages).from_output;
    context->save_for_backward(
        {x, operands.weight, operands.bias, operands.parameter, from_output ? output : at::Tensor()});
    return output;
  }

  static variable_list backward(AutogradContext* context, const variable_list& upstream) {
    const Recipe recipe{context->saved_data["structure"].toIntVector(),
                        context->saved_data["constants"].toDoubleVector()};
    const auto [layer, stages] = decode(recipe);
    const variable_list saved = context->get_saved_variables();
    const auto& [x, weight, bias, parameter] = Operands{saved[0], saved[1], saved[2], saved[3]};
    if (layer.kind == LayerKind::None) {
      return {std::get<0>(call_epilogue_backward(recipe, upstream[0], x, {})), {}, {}, {}, {}, {}};
    }

    // Where the output does not determine the derivative the product is computed again: that keeps the
    // forward pass a single kernel, and holds no second tensor of the output's size.
    const at::Tensor basis = saved[4].defined() ? saved[4] : call_fused(encode(layer, {}), {x, weight, bias});
    const auto [gradient, sums] = call_epilogue_backward(recipe, upstream[0], basis, parameter);
    const std::array<bool, 2> wanted{context->needs_input_grad(0), context->needs_input_grad(1)};
    const LayerGradients by = (layer.is_convolution() ? convolution_gradients : linear_gradients)(
        layer, gradient, x, weight, wanted);
    at::Tensor by_bias;
    at::Tensor by_parameter;
    if (bias.defined()) by_bias = sums[0].to(x.scalar_type(), /*non_blocking=*/false, /*copy=*/true);
    if (parameter.defined()) {
      const at::Tensor sum = parameter.sym_numel() == 1 ? sums[1].sum() : sums[1];
      by_parameter = sum.to(x.scalar_type(), /*non_blocking=*/false, /*copy=*/true)
                         .reshape_symint(parameter.sym_sizes());
    }
    return {by.x, by.weight, by_bias, by_parameter, {}, {}};
  }
};

}  // namespace

at::Tensor fused(const Layer& layer, const Stages& stages, const Operands& operands) {
  check_arguments(layer, stages, operands);
  return FusedFunction::apply(operands.x, if_defined(operands.weight), if_defined(operands.bias),
                              if_defined(operands.parameter), layer, stages);
}

}  // namespace fusebench::ops
