#include "kernels/graph/record.h"

#include <ATen/Context.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <ATen/record_function.h>
#include <c10/core/GradMode.h>
#include <c10/util/ScopeExit.h>

#include <algorithm>
#include <set>

namespace fusebench::graph {
namespace {

bool is_dense(const at::Tensor& tensor) {
  return tensor.layout() == at::kStrided && !tensor.is_nested() && tensor.has_storage();
}

const void* storage_of(const at::Tensor& tensor) {
  return is_dense(tensor) ? static_cast<const void*>(tensor.storage().unsafeGetStorageImpl())
                          : tensor.unsafeGetTensorImpl();
}

Tensors tensors_in(const c10::IValue& value) {
  if (value.isTensor()) return {value.toTensor()};
  Tensors all;
  if (value.isTensorList() || value.isOptionalTensorList()) {
    for (const c10::IValue& item : value.toListRef())
      all.push_back(item.isTensor() ? item.toTensor() : at::Tensor());
  }
  return all;
}

// Norms update their statistics, though their schemas do not say so.
bool is_written(const c10::FunctionSchema& schema, size_t index, c10::ArrayRef<const c10::IValue> inputs) {
  const c10::Argument& argument = schema.arguments()[index];
  if (argument.alias_info() != nullptr && argument.alias_info()->isWrite()) return true;
  const auto is_on = [&](const char* name) {
    const auto flag = schema.argumentIndexWithName(name);
    return flag && inputs[*flag].toBool();
  };
  return argument.name().starts_with("running_") && (is_on("training") || is_on("use_input_stats"));
}

class Recorder {
 public:
  explicit Recorder(const Tensors& arguments) {
    for (const at::Tensor& argument : arguments) {
      graph().inputs.push_back(argument.defined() ? define(argument) : kNoValue);
      if (argument.defined()) outside_.insert(storage_of(argument));
    }
  }

  void enter(const at::RecordFunction& call) {
    const auto schema = call.operator_schema();
    if (schema && has_sizes_from_values(*schema)) object(schema->name() + " has sizes that depend on values");
    if (depth_++ > 0 || !schema) return;
    if (c10::GradMode::is_enabled() != has_gradients_ ||
        c10::impl::tls_local_dispatch_key_set().excluded_ != excluded_)
      object("it switches gradients or autocast, or has a backward pass of its own");
    Node& node = graph().nodes.emplace_back(Node{.op = schema->name(), .overload = schema->overload_name()});
    first_input_ = nullptr;
    for (size_t i = 0; i < call.inputs().size(); ++i) {
      const c10::IValue& input = call.inputs()[i];
      const Tensors tensors = tensors_in(input);
      Argument argument{.name = schema->arguments()[i].name(), .is_list = input.isList() && !tensors.empty()};
      if (tensors.empty()) argument.constant = input;
      if (argument.is_list) argument.constant = c10::impl::GenericList(input.toList().elementType());
      for (const at::Tensor& tensor : tensors) {
        argument.values.push_back(value_of(tensor));
        if (tensor.defined() && is_written(*schema, i, call.inputs())) note_write(node, tensor);
      }
      if (i == 0 && input.isTensor()) first_input_ = input.unsafeToTensorImpl();
      node.arguments.push_back(std::move(argument));
    }
    input_storages_.clear();
    for (const c10::IValue& input : call.inputs()) {
      for (const at::Tensor& tensor : tensors_in(input)) {
        if (tensor.defined()) input_storages_.insert(storage_of(tensor));
      }
    }
  }

  void leave(const at::RecordFunction& call) {
    if (--depth_ > 0 || !call.operator_schema()) return;
    Node& node = graph().nodes.back();
    const std::vector<c10::IValue>& outputs = call.outputs();
    // As from a cast to the same type, or a dropout in inference.
    if (outputs.size() == 1 && outputs[0].isTensor() && outputs[0].unsafeToTensorImpl() == first_input_ &&
        !node.is_in_place() && !node.mutates)
      return graph().nodes.pop_back();
    for (const c10::IValue& output : outputs) {
      if (!output.isTensor() && !output.isTensorList() && !output.isNone())
        object(node.op + " hands a value to the host");
      for (const at::Tensor& tensor : tensors_in(output)) {
        node.outputs.push_back(tensor.defined() ? define(tensor) : kNoValue);
        if (!tensor.defined() || tensor.unsafeGetTensorImpl() == first_input_) continue;
        // A new tensor may have the address of one that is gone.
        if (input_storages_.contains(storage_of(tensor))) {
          aliased_.insert(storage_of(tensor));
        } else {
          aliased_.erase(storage_of(tensor));
        }
      }
    }
  }

  Recording finish(const Tensors& results) {
    for (const at::Tensor& result : results) graph().outputs.push_back(value_of(result));
    classify(graph());
    return std::move(recording_);
  }

  void undo_writes() {
    const c10::NoGradGuard no_gradients;
    for (size_t i = originals_.size(); i-- > 0;) originals_[i].first.copy_(originals_[i].second);
  }

 private:
  Graph& graph() { return recording_.graph; }

  void object(const std::string& why) {
    if (recording_.obstacle.empty()) recording_.obstacle = why;
  }

  static bool has_sizes_from_values(const c10::FunctionSchema& schema) {
    const auto op = c10::Dispatcher::singleton().findOp(schema.operator_name());
    // With a mask, indexing calls `nonzero`.
    return op && op->hasTag(at::Tag::dynamic_output_shape) && schema.name() != "aten::index";
  }

  ValueId define(const at::Tensor& tensor) {
    Value& value = graph().values.emplace_back(Value{.device = tensor.device()});
    if (is_dense(tensor))
      value = {tensor.sizes().vec(), tensor.strides().vec(), tensor.scalar_type(), tensor.device()};
    const auto id = static_cast<ValueId>(graph().values.size()) - 1;
    recording_.has_gradients = recording_.has_gradients || (has_gradients_ && tensor.requires_grad());
    known_[tensor.unsafeGetTensorImpl()] = id;
    addresses_.emplace_back(tensor.getIntrusivePtr());
    return id;
  }

  ValueId value_of(const at::Tensor& tensor) {
    if (!tensor.defined()) return kNoValue;
    if (const auto found = known_.find(tensor.unsafeGetTensorImpl()); found != known_.end())
      return found->second;
    if (is_dense(tensor) && !outside_.contains(storage_of(tensor)) && tensor.grad_fn() != nullptr)
      object("it uses a result of autograd that it was not seen to compute");
    const ValueId id = define(tensor);
    recording_.captured[id] = tensor;
    outside_.insert(storage_of(tensor));
    if (tensor.unsafeGetTensorImpl()->is_wrapped_number() && !tensor.is_complex())
      graph().values[id].constant = tensor.item<double>();
    return id;
  }

  // Writing to a tensor that nothing else can see is only a way to compute a new one.
  void note_write(Node& node, const at::Tensor& tensor) {
    const bool is_outside = outside_.contains(storage_of(tensor));
    if (is_outside) originals_.emplace_back(tensor.variable_data(), tensor.variable_data().clone());
    if (is_outside && tensor.requires_grad() && has_gradients_)
      object("it updates an argument that needs a gradient");
    node.mutates = node.mutates || is_outside || aliased_.contains(storage_of(tensor)) ||
                   !node.is_in_place() || !node.arguments.empty() || node.op.starts_with("aten::_foreach");
  }

  Recording recording_;
  int depth_ = 0;
  bool has_gradients_ = c10::GradMode::is_enabled();
  c10::DispatchKeySet excluded_ = c10::impl::tls_local_dispatch_key_set().excluded_;
  std::map<const c10::TensorImpl*, ValueId> known_;
  // These keep an address from being used again, but not the memory behind it.
  std::vector<c10::weak_intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>> addresses_;
  std::set<const void*> outside_, aliased_, input_storages_;
  const c10::TensorImpl* first_input_ = nullptr;
  std::vector<std::pair<at::Tensor, at::Tensor>> originals_;
};

// The dispatcher's callbacks can carry no state. It is null while the recorder makes calls of its own.
thread_local Recorder* current_recorder = nullptr;

template <void (Recorder::*kMethod)(const at::RecordFunction&)>
void notify(const at::RecordFunction& call) {
  Recorder* const recorder = std::exchange(current_recorder, nullptr);
  const auto resume = c10::make_scope_exit([&] { current_recorder = recorder; });
  if (recorder != nullptr) (recorder->*kMethod)(call);
}

std::vector<std::pair<at::Generator, at::Tensor>> generator_states(const Tensors& arguments) {
  std::vector<c10::Device> devices{c10::kCPU};
  for (const at::Tensor& argument : arguments) {
    if (argument.defined() && argument.is_cuda() && std::ranges::count(devices, argument.device()) == 0)
      devices.push_back(argument.device());
  }
  std::vector<std::pair<at::Generator, at::Tensor>> states;
  for (const c10::Device device : devices) {
    const at::Generator& generator = at::globalContext().defaultGenerator(device);
    states.emplace_back(generator, generator.get_state());
  }
  return states;
}

bool is_random(const Node& node) {
  const auto op = c10::Dispatcher::singleton().findOp({node.op, node.overload});
  return op && op->hasTag(at::Tag::nondeterministic_seeded);
}

}  // namespace

Recording record(const Function& function, const Tensors& given) {
  // Aliases, to tell an argument from the same tensor where the function holds it too.
  Tensors arguments;
  for (const at::Tensor& tensor : given) {
    const size_t first =
        std::ranges::find(given, tensor.unsafeGetTensorImpl(), &at::Tensor::unsafeGetTensorImpl) -
        given.begin();
    arguments.push_back(first < arguments.size() ? at::Tensor(arguments[first])
                        : tensor.defined()       ? tensor.alias()
                                                 : tensor);
  }
  auto states = generator_states(arguments);
  Recorder recorder(arguments);
  Tensors results;
  {
    Recorder* const outer = std::exchange(current_recorder, &recorder);
    const auto stop = c10::make_scope_exit([&, observers = at::get_record_function_tls_()] {
      current_recorder = nullptr;
      recorder.undo_writes();
      at::set_record_function_tls_(observers);
      current_recorder = outer;
    });
    at::set_record_function_tls_({});
    const auto on_call = [](const at::RecordFunction& call) -> std::unique_ptr<at::ObserverContext> {
      notify<&Recorder::enter>(call);
      return nullptr;
    };
    const auto on_return = [](const at::RecordFunction& call, at::ObserverContext*) {
      notify<&Recorder::leave>(call);
    };
    at::addThreadLocalCallback(at::RecordFunctionCallback(on_call, on_return)
                                   .needsInputs(true)
                                   .needsOutputs(true)
                                   .scopes({at::RecordScope::FUNCTION}));
    results = function(arguments);
  }
  Recording recording = recorder.finish(results);
  if (std::ranges::any_of(recording.graph.nodes, is_random)) {
    for (auto& [generator, state] : states) generator.set_state(state);
  }
  return recording;
}

bool is_recording() { return current_recorder != nullptr; }

}  // namespace fusebench::graph
