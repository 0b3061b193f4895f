#include "kernels/plan/plan.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>
#include <span>

#include "kernels/plan/clustering.h"

namespace fusebench::plan {
namespace {

using graph::Graph;
using graph::Kind;
using graph::Node;
using graph::ValueId;

// Nodes that can run as one, in the place of the last. It takes more until another node needs one of its
// values.
struct Group {
  std::vector<size_t> nodes;
  bool is_open = true;
};

// Of each value, whether a sum or a mean takes it, perhaps after pointwise steps, views or other reductions.
std::vector<bool> summed_values(const Graph& graph) {
  std::vector<bool> summed(graph.values.size());
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (node->kind != Kind::Map && node->kind != Kind::View && node->kind != Kind::Reduce) continue;
    const auto is_summed = [&](ValueId value) { return value != graph::kNoValue && summed[value]; };
    if (node->base_name() != "sum" && node->base_name() != "mean" &&
        std::ranges::none_of(node->outputs, is_summed))
      continue;
    for (const ValueId value : node->inputs()) summed[value] = true;
  }
  return summed;
}

class Planner {
 public:
  Planner(const Graph& graph, const Options& options)
      : graph_(graph),
        options_(options),
        users_(graph.values.size()),
        is_summed_(summed_values(graph)),
        group_of_(graph.values.size(), kNoGroup) {
    for (size_t i = 0; i < graph.nodes.size(); ++i) {
      for (const ValueId value : graph.nodes[i].inputs()) users_[value].push_back(i);
    }
    for (const ValueId value : graph.outputs) {
      if (value != graph::kNoValue) users_[value].push_back(graph.nodes.size());
    }
  }

  Plan plan() {
    for (size_t i = 0; i < graph_.nodes.size(); ++i) place(i);
    Plan plan;
    for (const Group& group : groups_) {
      if (group.nodes.empty()) continue;
      const std::vector<size_t> nodes = options_.rest_is_compiled ? engine_part_of(group.nodes) : group.nodes;
      for (const size_t node : group.nodes) {
        if (std::ranges::count(nodes, node) == 0)
          plan.steps.push_back(
              {.nodes = {node}, .reason = "an engine writes one result, of the layer's type"});
      }
      Step step = step_of(nodes);
      // A layer that gains nothing alone may yet feed a sink.
      if (!step.outputs.empty() && node(nodes[0]).kind == Kind::Contract) {
        plan.steps.push_back(std::move(step));
      } else {
        append_or_take_apart(std::move(step), plan.steps);
      }
    }
    std::ranges::sort(plan.steps, {}, [](const Step& step) { return step.nodes.back(); });
    if (options_.can_sweep) plan.steps = with_clusters(graph_, users_, plan.steps, options_);
    for (Step& step : std::exchange(plan.steps, {})) append_or_take_apart(std::move(step), plan.steps);
    return plan;
  }

 private:
  static constexpr size_t kNoGroup = SIZE_MAX;

  static void append_or_take_apart(Step step, std::vector<Step>& steps) {
    if (step.reason.empty()) return steps.push_back(std::move(step));
    for (const size_t node : step.nodes) steps.push_back({.nodes = {node}, .reason = step.reason});
  }

  [[nodiscard]] const Node& node(size_t index) const { return graph_.nodes[index]; }
  [[nodiscard]] const graph::Value& result_of(size_t index) const {
    return graph_.values[node(index).outputs[0]];
  }
  [[nodiscard]] bool has_layer(size_t group) const {
    return node(groups_[group].nodes[0]).kind == Kind::Contract;
  }

  [[nodiscard]] bool reshapes_a_linear_layer(size_t index) const {
    const Node& view = node(index);
    const std::string_view name = view.base_name();
    if (view.kind != Kind::View || (name != "view" && name != "_unsafe_view" && name != "reshape"))
      return false;
    const size_t group = group_of_[view.inputs().at(0)];
    if (group == kNoGroup || !groups_[group].is_open || groups_[group].nodes.size() > 1) return false;
    const size_t layer = groups_[group].nodes[0];
    const graph::Value& result = result_of(index);
    // Were both needed as tensors, they would no longer share their memory.
    const auto only_reads = [&](size_t user) {
      return user < graph_.nodes.size() && node(user).kind == Kind::Map && !node(user).is_in_place();
    };
    return node(layer).layer.kind == graph::Contraction::Kind::Linear && view.find("dtype") == nullptr &&
           result.dim() > 0 && result.sizes.back() == result_of(layer).sizes.back() &&
           (users_[view.inputs()[0]].size() == 1 || std::ranges::all_of(users_[view.outputs[0]], only_reads));
  }

  // A tail rounds nothing before its end, but a narrowing cast is there to round. Inductor, though, casts
  // back to the layer's type after each op, and itself drops those casts.
  [[nodiscard]] bool must_be_rounded(ValueId value, size_t group) const {
    const auto& nodes = groups_[group].nodes;
    const Node& maker = node(*std::ranges::find(nodes, value, [&](size_t i) { return node(i).outputs[0]; }));
    const at::ScalarType dtype = graph_.values[value].dtype;
    if (maker.kind != Kind::Map || !maker.map.steps.empty()) return false;
    const at::ScalarType from = graph_.values[maker.operands[0].value].dtype;
    return c10::promoteTypes(from, dtype) != dtype &&
           !(options_.rest_is_compiled && has_layer(group) && result_of(nodes[0]).dtype == dtype);
  }

  // The groups that a Map could join, the best first: a layer that has no tail yet, then the latest layer.
  [[nodiscard]] std::vector<size_t> hosts_of(size_t index) const {
    std::set<size_t> hosts, unfit;
    for (const auto [value, trailing_ones] : node(index).operands) {
      const size_t group = group_of_[value];
      if (group == kNoGroup || !groups_[group].is_open) continue;
      const bool compares_rounded =
          result_of(index).dtype == at::kBool && c10::elementSize(graph_.values[value].dtype) == 2;
      const bool fits = trailing_ones == 0 && !compares_rounded && !must_be_rounded(value, group) &&
                        graph_.values[value].sizes == result_of(index).sizes &&
                        result_of(groups_[group].nodes.back()).has_layout_of(result_of(index));
      (fits ? hosts : unfit).insert(group);
    }
    std::vector<size_t> sorted;
    std::ranges::set_difference(hosts, unfit, std::back_inserter(sorted));
    std::ranges::sort(sorted, std::greater(), [&](size_t group) {
      return std::tuple(has_layer(group), node(groups_[group].nodes.back()).kind != Kind::Map, group);
    });
    return sorted;
  }

  [[nodiscard]] bool is_within_limits(const std::vector<size_t>& nodes) const {
    const epilogue::Expression tail = std::get<0>(tail_of(nodes));
    return tail.inputs <= epilogue::kMaxForwardInputs && tail.steps.size() <= epilogue::kMaxForwardSteps &&
           tail.outputs.size() <= epilogue::kMaxTailOutputs;
  }

  void place(size_t index) {
    std::vector<size_t> joined{index}, hosts;
    if (node(index).kind == Kind::Map) hosts = hosts_of(index);
    if (reshapes_a_linear_layer(index)) hosts = {group_of_[node(index).inputs()[0]]};
    for (const size_t host : hosts) {
      if (joined.size() > 1 && has_layer(host)) continue;
      std::vector<size_t> nodes = groups_[host].nodes;
      nodes.insert(nodes.end(), joined.begin(), joined.end());
      std::ranges::sort(nodes, {}, [&](size_t i) { return std::pair(node(i).kind == Kind::Map, i); });
      if (!is_within_limits(nodes)) continue;
      joined = nodes;
      groups_[host] = {.is_open = false};
    }
    const Kind first = node(joined[0]).kind;
    const size_t group = groups_.size();
    groups_.push_back({joined, first == Kind::Contract || first == Kind::Map});
    for (const size_t member : groups_[group].is_open ? joined : std::vector<size_t>{})
      group_of_[node(member).outputs[0]] = group;
    for (const ValueId value : node(index).inputs()) {
      if (group_of_[value] != kNoGroup && group_of_[value] != group)
        groups_[group_of_[value]].is_open = false;
    }
    // An op in place that stays as it is overwrites what a group might read later.
    if (node(index).mutates || (node(index).is_in_place() && node(index).kind != Kind::Map)) {
      for (Group& other : groups_) other.is_open = false;
    }
  }

  // With its operands, and the values of its outputs.
  [[nodiscard]] std::tuple<epilogue::Expression, std::vector<graph::Operand>, std::vector<ValueId>> tail_of(
      const std::vector<size_t>& nodes) const {
    epilogue::Expression tail{.inputs = node(nodes[0]).kind == Kind::Contract ? 1 : 0};
    std::map<ValueId, epilogue::Ref> refs;
    std::vector<graph::Operand> operands;
    std::vector<ValueId> outputs;
    const auto ref_of = [&, given = tail.inputs](const graph::Operand& operand) {
      if (refs.contains(operand.value)) return refs[operand.value];
      const auto index = static_cast<int>(std::ranges::find(operands, operand) - operands.begin());
      if (index == std::ssize(operands)) operands.push_back(operand), ++tail.inputs;
      return epilogue::input_ref(given + index);
    };
    for (const size_t index : nodes) {
      const Node& member = node(index);
      std::vector<epilogue::Ref> inputs;
      if (member.kind == Kind::Map)
        std::ranges::transform(member.operands, std::back_inserter(inputs), ref_of);
      const ValueId value = member.outputs[0];
      refs[value] = member.kind == Kind::Map ? tail.append(member.map, inputs)[0] : epilogue::input_ref(0);
      const bool escapes = std::ranges::any_of(
          users_[value], [&](size_t user) { return std::ranges::count(nodes, user) == 0; });
      if (escapes) outputs.push_back(value), tail.outputs.push_back(refs[value]);
    }
    return {with_idioms(tail), operands, outputs};
  }

  // The members that the last of them needs, and that one.
  [[nodiscard]] std::vector<size_t> needed_by_last(std::span<const size_t> nodes) const {
    std::vector<size_t> needed{nodes.back()};
    const auto is_needed = [&](size_t user) { return std::ranges::count(needed, user) > 0; };
    for (size_t i = nodes.size() - 1; i-- > 0;) {
      if (std::ranges::any_of(users_[node(nodes[i]).outputs[0]], is_needed))
        needed.insert(needed.begin(), nodes[i]);
    }
    return needed;
  }

  // The layer with as much of its tail as an engine can run. More would cost a pass of ours, where a compiler
  // joins those steps with what reads them, such as a float32 residual with its layer norm.
  [[nodiscard]] std::vector<size_t> engine_part_of(const std::vector<size_t>& nodes) const {
    if (node(nodes[0]).kind != Kind::Contract) return nodes;
    for (size_t count = nodes.size(); count > 1; --count) {
      std::vector<size_t> part = needed_by_last(std::span(nodes).first(count));
      if (part[0] != nodes[0] || !is_within_limits(part)) continue;
      const std::vector<ValueId> outputs = std::get<2>(tail_of(part));
      if (outputs == std::vector{node(part.back()).outputs[0]} &&
          result_of(part.back()).dtype == result_of(nodes[0]).dtype)
        return part;
    }
    return {nodes[0]};
  }

  // It then finds its input in the caches, where libtorch's pass is as fast and costs less to call.
  [[nodiscard]] bool is_one_of_several_on_a_cpu(size_t index) const {
    const auto is_another = [&](const Node& other) {
      return &other != &node(index) && other.kind != Kind::View && !other.inputs().empty();
    };
    return result_of(index).device.is_cpu() && !node(index).is_in_place() &&
           std::ranges::any_of(graph_.nodes, is_another);
  }

  [[nodiscard]] Step step_of(const std::vector<size_t>& nodes) const {
    const Node& first = node(nodes[0]);
    Step step{.nodes = nodes};
    if (first.kind != Kind::Contract && first.kind != Kind::Map) {
      step.reason = reason_to_leave(first);
      return step;
    }
    auto [tail, operands, outputs] = tail_of(nodes);
    Region region{.layer = first.layer, .tail = tail, .order = result_of(nodes.back()).order()};
    if (first.kind == Kind::Contract) {
      region.engine = options_.engine;
      region.is_summed = is_summed_[first.outputs[0]];
      for (const graph::Operand& operand : first.operands) step.inputs.push_back(operand.value);
    }
    if (nodes.size() > 1 && node(nodes[1]).kind == Kind::View) step.reshape = nodes[1];
    for (const graph::Operand& operand : operands) {
      step.inputs.push_back(operand.value);
      region.trailing_ones.push_back(operand.trailing_ones);
    }
    for (const ValueId value : outputs) region.output_dtypes.push_back(dtype_of(graph_.values[value].dtype));
    step.outputs = outputs;
    step.region = region;
    if (outputs.empty()) {
      step.reason = "nothing uses it";
      return step;
    }
    step.engine = options_.engine_of ? options_.engine_of(graph_, step) : "";
    if (first.kind == Kind::Contract) {
      if (tail.steps.empty() && step.engine.starts_with("libtorch"))
        step.reason = "it has no tail, and no engine is faster than the library";
    } else if (options_.rest_is_compiled) {
      step.reason = "it follows no layer, so the compiler fuses it as well";
    } else if (tail.steps.empty() ||
               (nodes.size() == 1 && (!as_chain(tail) || is_one_of_several_on_a_cpu(nodes[0])))) {
      step.reason = "it is one pass already";
    }
    return step;
  }

  [[nodiscard]] std::string reason_to_leave(const Node& node) const {
    if (node.mutates) return "it writes to a tensor that others see";
    switch (node.kind) {
      case Kind::Reduce:
      case Kind::Norm:
      case Kind::Softmax:
        return options_.can_sweep && options_.can_sweep(graph_.values[node.outputs[0]].device)
                   ? "it is one pass already, or no sweep computes it with these arguments"
                   : "it is fused only on a GPU, with fixed sizes, no gradients and no other compiler";
      case Kind::View:
        return "it is a view";
      default:
        return "no engine or stage computes it with these arguments";
    }
  }

  const Graph& graph_;
  const Options& options_;
  Users users_;
  std::vector<bool> is_summed_;
  std::vector<size_t> group_of_;
  std::vector<Group> groups_;
};

}  // namespace

Plan make_plan(const Graph& graph, const Options& options) { return Planner(graph, options).plan(); }

std::string describe(const Plan& plan, const Graph& graph) {
  std::vector<std::string> lines;
  std::map<std::string, std::map<std::string_view, int>> left;
  for (const Step& step : plan.steps) {
    const Node& last = graph.nodes[step.nodes.back()];
    if (step.region || step.cluster) {
      lines.push_back(fmt::format("fused {} -> [{}] by {}",
                                  step.region ? describe(*step.region) : describe(*step.cluster),
                                  fmt::join(graph.values[last.outputs[0]].sizes, ", "), step.engine));
    } else if (last.kind != Kind::View && !last.op.empty() &&
               !(last.outputs.size() == 1 && last.outputs[0] != graph::kNoValue &&
                 graph.values[last.outputs[0]].constant)) {
      ++left[step.reason][last.base_name()];
    }
  }
  for (const auto& [reason, counts] : left) {
    std::vector<std::string> names;
    for (const auto& [name, count] : counts)
      names.push_back(count == 1 ? std::string(name) : fmt::format("{} x {}", count, name));
    lines.push_back(fmt::format("left {}: {}", fmt::join(names, ", "), reason));
  }
  return fmt::format("{}", fmt::join(lines, "\n"));
}

epilogue::Dtype dtype_of(at::ScalarType dtype) {
  using epilogue::Dtype;
  if (dtype == at::kDouble) return Dtype::Float64;
  if (dtype == at::kHalf) return Dtype::Float16;
  if (dtype == at::kBFloat16) return Dtype::BFloat16;
  return dtype == at::kBool ? Dtype::Bool : Dtype::Float32;
}

}  // namespace fusebench::plan
