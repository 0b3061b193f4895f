#include "kernels/ops/primitives.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/csrc/autograd/autograd_not_implemented_fallback.h>
#include <torch/library.h>

#include "kernels/ops/arguments.h"
#include "kernels/ops/aten.h"
#include "kernels/ops/compute.h"

namespace fusebench::ops {
namespace {

constexpr size_t kLayerFields = 8;

template <bool kMeta>
at::Tensor fused_kernel(const at::Tensor& x, const OptionalTensor& weight, const OptionalTensor& bias,
                        const OptionalTensor& parameter, at::IntArrayRef structure,
                        at::ArrayRef<double> constants) {
  const auto [layer, stages] = decode({structure.vec(), constants.vec()});
  const Operands operands{x, or_undefined(weight), or_undefined(bias), or_undefined(parameter)};
  check_arguments(layer, stages, operands);
  return kMeta ? empty_output(layer, operands) : compute_forward(layer, stages, operands);
}

template <bool kMeta>
std::tuple<at::Tensor, at::Tensor> epilogue_backward_kernel(const at::Tensor& upstream,
                                                            const at::Tensor& saved,
                                                            const OptionalTensor& parameter,
                                                            at::IntArrayRef structure,
                                                            at::ArrayRef<double> constants) {
  const auto [layer, stages] = decode({structure.vec(), constants.vec()});
  const c10::SymInt channels =
      layer.kind == LayerKind::None ? 1 : saved.sym_size(channel_dimension(layer, saved));
  const auto matches_saved = [&](const at::Tensor& tensor) {
    return tensor.scalar_type() == saved.scalar_type() && tensor.device() == saved.device();
  };
  TORCH_CHECK(saved.is_floating_point() && saved.element_size() > 1,
              "fusebench: saved has an unsupported dtype");
  TORCH_CHECK(matches_saved(upstream) && upstream.sym_sizes() == saved.sym_sizes(),
              "fusebench: upstream does not match saved");
  TORCH_CHECK(!parameter || (matches_saved(*parameter) &&
                             (parameter->sym_numel() == 1 || parameter->sym_numel() == channels)),
              "fusebench: parameter does not match saved");
  if (!kMeta) return compute_epilogue_backward(layer, stages, upstream, saved, or_undefined(parameter));
  const auto sum_type = saved.scalar_type() == at::kDouble ? at::kDouble : at::kFloat;
  return {at::empty_like(saved), at::empty_symint({2, channels}, saved.options().dtype(sum_type))};
}

template <class Kernel>
auto find_op(const char* name) {
  return c10::Dispatcher::singleton().findSchemaOrThrow(name, "").typed<Kernel>();
}

}  // namespace

Recipe encode(const Layer& layer, const Stages& stages) {
  Recipe recipe{.structure = {static_cast<int64_t>(layer.kind), layer.stride[0], layer.stride[1],
                              layer.padding[0], layer.padding[1], layer.output_padding[0],
                              layer.output_padding[1], layer.library_only ? 1 : 0}};
  for (const Stage& stage : stages) {
    recipe.structure.push_back(static_cast<int64_t>(stage.op));
    recipe.constants.insert(recipe.constants.end(), {stage.a, stage.b});
  }
  return recipe;
}

std::pair<Layer, Stages> decode(const Recipe& recipe) {
  const auto& fields = recipe.structure;
  TORCH_CHECK(fields.size() == kLayerFields + recipe.constants.size() / 2 &&
                  fields.size() <= kLayerFields + epilogue::kMaxStages,
              "fusebench: structure and constants do not describe a layer and at most ", epilogue::kMaxStages,
              " stages");
  const Layer layer{static_cast<LayerKind>(fields[0]),
                    {fields[1], fields[2]},
                    {fields[3], fields[4]},
                    {fields[5], fields[6]},
                    fields[7] != 0};
  Stages stages;
  for (size_t i = 0; kLayerFields + i < fields.size(); ++i) {
    const int64_t op = fields[kLayerFields + i];
    TORCH_CHECK(op >= 0 && op < static_cast<int64_t>(Op::Count), "fusebench: there is no stage ", op);
    stages.push_back({static_cast<Op>(op), recipe.constants[2 * i], recipe.constants[2 * i + 1]});
  }
  return {layer, stages};
}

at::Tensor call_fused(const Recipe& recipe, const Operands& operands) {
  static const auto op = find_op<decltype(fused_kernel<false>)>("fusebench::_fused");
  return op.call(operands.x, if_defined(operands.weight), if_defined(operands.bias),
                 if_defined(operands.parameter), recipe.structure, recipe.constants);
}

std::tuple<at::Tensor, at::Tensor> call_epilogue_backward(const Recipe& recipe, const at::Tensor& upstream,
                                                          const at::Tensor& saved,
                                                          const at::Tensor& parameter) {
  static const auto op = find_op<decltype(epilogue_backward_kernel<false>)>("fusebench::_epilogue_backward");
  return op.call(upstream, saved, if_defined(parameter), recipe.structure, recipe.constants);
}

TORCH_LIBRARY_FRAGMENT(fusebench, library) {
  const auto define = [&](const char* name, const char* signature, auto kernel, auto meta_kernel) {
    library.def((std::string(name) + signature).c_str());
    library.impl(name, torch::dispatch(c10::DispatchKey::CPU, kernel));
    library.impl(name, torch::dispatch(c10::DispatchKey::CUDA, kernel));
    library.impl(name, torch::dispatch(c10::DispatchKey::Meta, meta_kernel));
    // A second derivative is then an error rather than a silent zero.
    library.impl(
        name, torch::dispatch(c10::DispatchKey::Autograd, torch::autograd::autogradNotImplementedFallback()));
  };
  define("_fused",
         "(Tensor x, Tensor? weight, Tensor? bias, Tensor? parameter, int[] structure, float[] constants) -> "
         "Tensor",
         &fused_kernel<false>, &fused_kernel<true>);
  define("_epilogue_backward",
         "(Tensor upstream, Tensor saved, Tensor? parameter, int[] structure, float[] constants) -> (Tensor, "
         "Tensor)",
         &epilogue_backward_kernel<false>, &epilogue_backward_kernel<true>);
}

}  // namespace fusebench::ops
