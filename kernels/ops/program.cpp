#include "kernels/ops/program.h"

#include <ATen/EmptyTensor.h>

#include <set>

#include "kernels/ops/clusters.h"
#include "kernels/ops/compute.h"
#include "kernels/ops/cuda_engines.h"
#include "kernels/ops/primitives.h"

namespace fusebench::ops {
namespace {

using graph::Graph;
using graph::kNoValue;
using graph::ValueId;

// Gives x the shape of the layer's reshaped result, and the layer's tensors the dtype that autocast gave it.
void adapt_layer(const Graph& graph, const plan::Step& step, Tensors& tensors) {
  const graph::Node& layer = graph.nodes[step.nodes[0]];
  const at::ScalarType dtype = graph.values[layer.outputs[0]].dtype;
  for (int i = 0; i < layer.layer.tensors(); ++i) {
    if (tensors[i].scalar_type() != dtype) tensors[i] = tensors[i].to(dtype);
  }
  if (!step.reshape) return;
  std::vector<int64_t> sizes = graph.values[graph.nodes[*step.reshape].outputs[0]].sizes;
  sizes.back() = tensors[0].size(-1);
  tensors[0] = tensors[0].reshape(sizes);
}

// Calls `ask` with Meta tensors for the step's, and with its device.
template <class Ask>
auto ask_about(const Graph& graph, const plan::Step& step, const Ask& ask) {
  // No mode of the caller's is to see these tensors.
  const c10::impl::ForceDispatchKeyGuard plain(
      c10::impl::LocalDispatchKeySet(c10::impl::PODLocalDispatchKeySet{}));
  Tensors tensors;
  for (const ValueId id : step.inputs) {
    const graph::Value& value = graph.values[id];
    tensors.emplace_back(at::detail::empty_strided_meta(value.sizes, value.strides, value.dtype));
  }
  adapt_layer(graph, step, tensors);
  return ask(tensors, graph.values[step.outputs[0]].device);
}

std::string engine_of(const Graph& graph, const plan::Step& step) {
  return ask_about(graph, step, [&](const Tensors& tensors, c10::Device device) {
    if (step.cluster) return engines_for(*step.cluster, tensors, device);
    const plan::Region& region = step.region.value();
    return std::string(engine_for(region, RegionTensors(region, tensors), device));
  });
}

bool has_sink(const Graph& graph, const plan::Step& step) {
  return ask_about(graph, step, [&](const Tensors& tensors, c10::Device device) {
    return schedules_for(step.cluster.value(), tensors, gpu_of(device)).at(0).has_sink();
  });
}

}  // namespace

plan::Plan plan_for(const Graph& graph, plan::Options options, bool may_have_clusters) {
  if (may_have_clusters) options.can_sweep = [](c10::Device device) { return gpu_of(device).specialises; };
  options.engine_of = engine_of;
  options.has_sink = has_sink;
  return make_plan(graph, options);
}

Program::Program(graph::Recording recording, plan::Engine engine) : recording_(std::move(recording)) {
  if (!recording_.obstacle.empty()) {
    description_ = "left the whole function: " + recording_.obstacle;
    return;
  }
  const Graph& graph = recording_.graph;
  const plan::Plan plan = plan_for(graph, {.engine = engine, .may_update = true}, !recording_.has_gradients);
  description_ = describe(plan, graph);
  // From the end, so that a call whose result nothing uses is dropped, and a tensor is freed after its last
  // use.
  std::set<ValueId> needed(graph.outputs.begin(), graph.outputs.end());
  for (auto step = plan.steps.rbegin(); step != plan.steps.rend(); ++step) {
    const graph::Node& node = graph.nodes[step->nodes.back()];
    const bool is_a_number =
        node.outputs.size() == 1 && node.outputs[0] != kNoValue && graph.values[node.outputs[0]].constant;
    if (is_a_number && !needed.contains(node.outputs[0])) continue;
    Instruction& instruction = instructions_.emplace_back(Instruction{.step = *step});
    if (step->region || step->cluster) {
      fuses_ = true;
      instruction.text = step->region ? encode(*step->region) : encode(*step->cluster);
    } else {
      instruction.op = c10::Dispatcher::singleton().findSchemaOrThrow(node.op.c_str(), node.overload.c_str());
    }
    for (const ValueId value : instruction.op ? node.inputs() : step->inputs) {
      if (needed.insert(value).second) instruction.last_uses.push_back(value);
    }
  }
  std::ranges::reverse(instructions_);
}

void Program::run_fused(const Instruction& instruction, Tensors& values) const {
  const Graph& graph = recording_.graph;
  const plan::Step& step = instruction.step;
  Tensors tensors;
  tensors.reserve(step.inputs.size());
  for (const ValueId value : step.inputs) tensors.push_back(values[value]);
  adapt_layer(graph, step, tensors);
  const Tensors results = (step.region ? call_region : call_cluster)(instruction.text, tensors);
  const size_t first_update = results.size() - step.updates;
  for (size_t k = first_update; k < results.size(); ++k) values[step.outputs[k]].copy_(results[k]);
  for (size_t k = 0; k < first_update; ++k) {
    const std::vector<int64_t>& sizes = graph.values[step.outputs[k]].sizes;
    values[step.outputs[k]] =
        results[k].sizes() == at::IntArrayRef(sizes) ? results[k] : results[k].reshape(sizes);
  }
}

void Program::run_as_recorded(const graph::Node& node, const c10::OperatorHandle& op, Tensors& values) {
  const auto tensor_of = [&](ValueId value) { return value == kNoValue ? at::Tensor() : values[value]; };
  torch::jit::Stack stack;
  for (const graph::Argument& argument : node.arguments) {
    if (!argument.is_list) {
      stack.push_back(argument.values.empty() ? argument.constant : tensor_of(argument.values[0]));
      continue;
    }
    c10::impl::GenericList list(argument.constant.toList().elementType());
    for (const ValueId value : argument.values)
      list.push_back(value == kNoValue ? c10::IValue() : values[value]);
    stack.emplace_back(list);
  }
  // The plan takes such a call for one that leaves its argument alone.
  if (node.kind == graph::Kind::Map && node.is_in_place()) stack[0] = stack[0].toTensor().clone();
  op.callBoxed(&stack);
  auto output = node.outputs.begin();
  for (const c10::IValue& result : stack) {
    if (result.isNone()) continue;
    for (const at::Tensor& tensor :
         result.isTensor() ? Tensors{result.toTensor()} : result.toTensorVector()) {
      if (const ValueId value = *output++; value != kNoValue) values[value] = tensor;
    }
  }
}

Tensors Program::run(const Tensors& arguments) const {
  const Graph& graph = recording_.graph;
  Tensors values(graph.values.size());
  for (const auto& [value, tensor] : recording_.captured) values[value] = tensor;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (graph.inputs[i] != kNoValue) values[graph.inputs[i]] = arguments[i];
  }
  std::string engines;
  for (const Instruction& instruction : instructions_) {
    if (instruction.op) {
      run_as_recorded(graph.nodes[instruction.step.nodes[0]], *instruction.op, values);
    } else {
      run_fused(instruction, values);
      engines.append(engines.empty() ? "" : "+").append(last_engine());
    }
    for (const ValueId value : instruction.last_uses) values[value].reset();
  }
  set_last_engine(engines);
  Tensors results;
  for (const ValueId value : graph.outputs)
    results.push_back(value == kNoValue ? at::Tensor() : values[value]);
  return results;
}

}  // namespace fusebench::ops
