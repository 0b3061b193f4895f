// Registers fusebench::<model> for each descriptor of the catalogue. One boxed kernel serves them all.
#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <fmt/format.h>
#include <torch/library.h>

#include <algorithm>

#include "kernels/ops/arguments.h"
#include "kernels/ops/catalogue.h"
#include "kernels/ops/compute.h"
#include "kernels/ops/primitives.h"

namespace fusebench::ops {
namespace {

bool has_layer(const OpDescriptor& op) { return op.layer.kind != LayerKind::None; }

// In order of first use. Stages may share one.
std::vector<Constant> named_constants(const OpDescriptor& op) {
  std::vector<Constant> named;
  for (const StageDescriptor& stage : op.stages) {
    for (const Constant& constant : {stage.a, stage.b}) {
      const auto same = [&](const Constant& other) { return std::string_view(other.name) == constant.name; };
      if (constant.name != nullptr && std::none_of(named.begin(), named.end(), same))
        named.push_back(constant);
    }
  }
  return named;
}

std::string schema(const OpDescriptor& op) {
  std::string text = fmt::format("{}(Tensor x", op.name);
  const auto pair = [&](const char* name, const Layer::Pair& value) {
    text += fmt::format(", int[2] {}=[{}, {}]", name, value[0], value[1]);
  };
  if (has_layer(op)) text += ", Tensor weight";
  if (has_layer(op) && op.bias != nullptr) text += fmt::format(", Tensor? {}", op.bias);
  if (op.parameter != nullptr) text += fmt::format(", Tensor {}", op.parameter);
  for (const Constant& constant : named_constants(op))
    text += fmt::format(", float {}={:#}", constant.name, constant.value);
  if (op.layer.is_convolution()) {
    pair("stride", op.layer.stride);
    pair("padding", op.layer.padding);
  }
  if (op.layer.kind == LayerKind::TransposedConvolution) pair("output_padding", op.layer.output_padding);
  if (has_layer(op)) text += ", *, str engine=\"auto\"";
  return text + ") -> Tensor";
}

struct Call {
  Layer layer;
  Stages stages;
  Operands operands;
};

class ModelKernel final : public c10::OperatorKernel {
 public:
  ModelKernel(const OpDescriptor& op, c10::DispatchKey key)
      : op_(op), key_(key), constants_(named_constants(op)) {}

  void operator()(const c10::OperatorHandle& handle, c10::DispatchKeySet /*keys*/,
                  torch::jit::Stack* stack) const {
    const size_t count = handle.schema().arguments().size();
    const auto [layer, stages, operands] = read(torch::jit::last(*stack, count));
    check_arguments(layer, stages, operands, {op_.name, op_.bias, op_.parameter});
    if (key_ == c10::DispatchKey::Autograd && !needs_gradient(operands)) {
      const at::AutoDispatchBelowADInplaceOrView below_autograd;
      return handle.callBoxed(stack);
    }
    torch::jit::drop(*stack, count);
    if (key_ == c10::DispatchKey::Autograd) {
      stack->emplace_back(fused(layer, stages, operands));
    } else {
      stack->emplace_back(key_ == c10::DispatchKey::Meta ? empty_output(layer, operands)
                                                         : compute_forward(layer, stages, operands));
    }
  }

 private:
  static bool needs_gradient(const Operands& operands) {
    const auto tensors = {&operands.x, &operands.weight, &operands.bias, &operands.parameter};
    return c10::GradMode::is_enabled() &&
           std::any_of(tensors.begin(), tensors.end(),
                       [](const at::Tensor* tensor) { return tensor->defined() && tensor->requires_grad(); });
  }

  // Takes the arguments in the order that schema() lists them.
  [[nodiscard]] Call read(at::ArrayRef<c10::IValue> arguments) const {
    const c10::IValue* next = arguments.begin();
    const auto tensor = [&] { return or_undefined((next++)->toOptional<at::Tensor>()); };
    const auto pair = [&](const char* name) {
      const auto values = (next++)->toDimVector();
      TORCH_CHECK(values.size() == 1 || values.size() == 2, op_.name, ": ", name,
                  " must have one or two values, not ", values.size());
      return Layer::Pair{values.front(), values.back()};
    };
    Call call{.layer = op_.layer, .operands = {.x = tensor()}};
    if (has_layer(op_)) call.operands.weight = tensor();
    if (has_layer(op_) && op_.bias != nullptr) call.operands.bias = tensor();
    if (op_.parameter != nullptr) call.operands.parameter = tensor();

    const auto resolve = [&](const Constant& constant) {
      double value = constant.value;
      for (size_t i = 0; constant.name != nullptr && i < constants_.size(); ++i) {
        if (std::string_view(constants_[i].name) == constant.name) value = next[i].toScalar().toDouble();
      }
      return constant.transform != nullptr ? constant.transform(value) : value;
    };
    for (const StageDescriptor& stage : op_.stages)
      call.stages.push_back({stage.op, resolve(stage.a), resolve(stage.b)});
    next += constants_.size();

    if (op_.layer.is_convolution()) {
      call.layer.stride = pair("stride");
      call.layer.padding = pair("padding");
    }
    if (op_.layer.kind == LayerKind::TransposedConvolution)
      call.layer.output_padding = pair("output_padding");
    if (has_layer(op_)) {
      const std::string& engine = next->toStringRef();
      TORCH_CHECK(engine == "auto" || engine == "library", op_.name,
                  ": engine must be \"auto\" or \"library\", not \"", engine, "\"");
      call.layer.library_only = engine == "library";
    }
    return call;
  }

  const OpDescriptor& op_;
  c10::DispatchKey key_;
  std::vector<Constant> constants_;
};

}  // namespace

TORCH_LIBRARY(fusebench, library) {
  using c10::DispatchKey;
  for (const OpDescriptor& op : catalogue()) {
    library.def(schema(op).c_str());
    for (const DispatchKey key :
         {DispatchKey::CPU, DispatchKey::CUDA, DispatchKey::Meta, DispatchKey::Autograd}) {
      library.impl(op.name, torch::dispatch(key, torch::CppFunction::makeFromBoxedFunctor(
                                                     std::make_unique<ModelKernel>(op, key))));
    }
  }
}

}  // namespace fusebench::ops
