#include "bench/python/planning.h"

#include <pybind11/stl.h>
#include <torch/csrc/Dtype.h>
#include <torch/csrc/utils/pybind.h>

#include "kernels/ops/program.h"

namespace fusebench::worker {
namespace {

namespace py = pybind11;

// What is none of these, such as a symbolic size, matches nothing that the planner looks for.
c10::IValue to_constant(py::handle value) {
  if (value.is_none()) return {};
  if (py::isinstance<py::bool_>(value)) return value.cast<bool>();
  if (py::isinstance<py::int_>(value)) return value.cast<int64_t>();
  if (py::isinstance<py::float_>(value)) return value.cast<double>();
  if (py::isinstance<py::list>(value)) return value.cast<std::vector<int64_t>>();
  return py::str(value).cast<std::string>();
}

graph::Value to_value(py::handle value) {
  if (value.is_none()) return {};
  return {.sizes = value.attr("sizes").cast<std::vector<int64_t>>(),
          .strides = value.attr("strides").cast<std::vector<int64_t>>(),
          .dtype = reinterpret_cast<THPDtype*>(value.attr("dtype").ptr())->scalar_type,
          .device = value.attr("device").cast<c10::Device>(),
          .constant = value.attr("constant").cast<std::optional<double>>()};
}

graph::Node to_node(py::handle call) {
  graph::Node node{.op = call.attr("op").cast<std::string>(),
                   .outputs = call.attr("outputs").cast<std::vector<graph::ValueId>>(),
                   .mutates = call.attr("mutates").cast<bool>()};
  for (const py::handle argument : py::list(call.attr("arguments"))) {
    node.arguments.push_back({.name = argument.attr("name").cast<std::string>(),
                              .constant = to_constant(argument.attr("constant")),
                              .values = argument.attr("values").cast<std::vector<graph::ValueId>>()});
  }
  return node;
}

graph::Graph to_graph(py::handle described) {
  graph::Graph graph{.outputs = described.attr("outputs").cast<std::vector<graph::ValueId>>()};
  for (const py::handle value : py::list(described.attr("values"))) graph.values.push_back(to_value(value));
  for (const py::handle call : py::list(described.attr("calls"))) graph.nodes.push_back(to_node(call));
  classify(graph);
  return graph;
}

py::tuple to_python(const plan::Plan& plan, const graph::Graph& graph) {
  py::list regions;
  for (const plan::Step& step : plan.steps) {
    if (!step.region && !step.cluster) continue;
    regions.append(py::make_tuple(step.region ? "_region" : "_cluster",
                                  step.region ? encode(*step.region) : encode(*step.cluster), step.nodes,
                                  step.inputs, step.outputs, step.reshape));
  }
  return py::make_tuple(regions, describe(plan, graph));
}

plan::Plan plan_for(const graph::Graph& graph, py::handle described, bool rest_is_compiled,
                    const std::string& engine) {
  return ops::plan_for(graph, {.rest_is_compiled = rest_is_compiled, .engine = plan::parse_engine(engine)},
                       !rest_is_compiled && described.attr("has_fixed_sizes").cast<bool>());
}

py::tuple plan_graph(py::handle described, bool rest_is_compiled, const std::string& engine) {
  const graph::Graph graph = to_graph(described);
  return to_python(plan_for(graph, described, rest_is_compiled, engine), graph);
}

// A compiler has its own kernels for what sweeps do, and a GEMM's sink would not repay this second trace.
py::tuple plan_sinks(py::handle described, const std::string& engine) {
  const graph::Graph graph = to_graph(described);
  plan::Plan plan = plan_for(graph, described, /*rest_is_compiled=*/false, engine);
  std::erase_if(plan.steps, [](const plan::Step& step) {
    return !step.cluster || !step.engine.starts_with(plan::name_of(plan::Engine::Box));
  });
  return to_python(plan, graph);
}

}  // namespace

void define_planning(py::module_& module) { module.def("plan", &plan_graph).def("plan_sinks", &plan_sinks); }

}  // namespace fusebench::worker
