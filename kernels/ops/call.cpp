#include "kernels/ops/call.h"

#include <ATen/core/dispatch/Dispatcher.h>

namespace fusebench::ops {

BoundOp bind(const std::string& name, const Options& options) {
  const auto op = c10::Dispatcher::singleton().findSchemaOrThrow(("fusebench::" + name).c_str(), "");
  for (const auto& [option, value] : options) {
    TORCH_CHECK(op.schema().argumentIndexWithName(option), "fusebench::", name, " has no argument ", option);
  }
  size_t tensor_count = 0;
  torch::jit::Stack rest;
  for (const c10::Argument& argument : op.schema().arguments()) {
    const auto& default_value = argument.default_value();
    if (default_value.has_value()) {
      rest.push_back(options.contains(argument.name()) ? options.at(argument.name()) : *default_value);
    } else {
      ++tensor_count;
    }
  }
  return [op, rest, tensor_count](at::TensorList tensors) {
    TORCH_CHECK(tensors.size() == tensor_count, op.schema().name(), " takes ", tensor_count, " tensors, not ",
                tensors.size());
    torch::jit::Stack stack;
    stack.reserve(tensor_count + rest.size());
    for (const at::Tensor& tensor : tensors)
      stack.push_back(tensor.defined() ? c10::IValue(tensor) : c10::IValue());
    stack.insert(stack.end(), rest.begin(), rest.end());
    op.callBoxed(&stack);
    return stack.back().toTensor();
  };
}

}  // namespace fusebench::ops
