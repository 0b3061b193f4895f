#include "kernels/plan/clustering.h"

#include <algorithm>
#include <set>

#include "kernels/plan/lowering.h"

namespace fusebench::plan {
namespace {

bool reduces(const graph::Node& node) {
  return node.kind == graph::Kind::Reduce || node.kind == graph::Kind::Norm ||
         node.kind == graph::Kind::Softmax;
}

// libtorch does the others in one good pass.
bool is_slow_alone(const graph::Node& node) {
  const std::string_view name = node.base_name();
  const auto has = [&](std::string_view word) { return name.find(word) != std::string_view::npos; };
  return has("pool") || has("logsumexp") || has("group_norm") || has("instance_norm") || has("batch_norm");
}

// Such a layer begins no cluster. It joins one that is complete, and only to feed its sink.
bool needs_a_sink(const Step& step) {
  return step.region && step.region->layer.exists() &&
         (!step.region->layer.is_convolution() || !step.reason.empty());
}

bool writes_in_place(const graph::Node& node) {
  return node.mutates || (node.is_in_place() && node.kind != graph::Kind::Map);
}

// One cluster is open at a time. A step that has nothing to do with it goes before it.
class Clusterer {
 public:
  Clusterer(const graph::Graph& graph, const Users& users, const Options& options)
      : graph_(graph), options_(options), lowering_(graph), users_(users), bases_(graph.values.size()) {
    for (size_t value = 0; value < bases_.size(); ++value) bases_[value] = static_cast<graph::ValueId>(value);
    for (size_t i = 0; i < graph.nodes.size(); ++i) {
      const graph::Node& node = graph.nodes[i];
      if (node.kind == graph::Kind::View) bases_[node.outputs[0]] = bases_[node.inputs().at(0)];
    }
  }

  std::vector<Step> run(const std::vector<Step>& steps) {
    for (const Step& step : steps) place(step);
    close();
    return std::move(done_);
  }

 private:
  static constexpr size_t kMostPrimitives = 256;

  [[nodiscard]] const graph::Node& first_of(const Step& step) const { return graph_.nodes[step.nodes[0]]; }

  template <class Test>
  [[nodiscard]] bool reads_any(const Step& step, const Test& test) const {
    return std::ranges::any_of(step.nodes,
                               [&](size_t i) { return std::ranges::any_of(graph_.nodes[i].inputs(), test); });
  }

  void place(const Step& step) {
    const graph::Node& first = first_of(step);
    const bool follows =
        reads_any(step, [&](graph::ValueId value) { return lowering_.made.contains(value); });
    const bool sees_an_update = reads_any(step, [&](graph::ValueId value) {
      return std::ranges::any_of(lowering_.updates,
                                 [&](const auto& update) { return bases_[update.first] == bases_[value]; });
    });
    const bool is_sibling = reduces(first) && !first.inputs().empty() &&
                            std::ranges::count(lowering_.inputs, first.inputs()[0]) > 0;
    if ((follows || is_sibling) && !sees_an_update && first.kind != graph::Kind::Contract && try_to_add(step))
      return;
    const bool has_begun = lowering_.cluster.region || has_reduction();
    const bool may_begin =
        reduces(first) || first.layer.is_convolution() || (first.kind == graph::Kind::Map && !has_begun);
    if (follows || may_begin || writes_in_place(first) || !lowering_.updates.empty()) close();
    if (!members_.empty() || needs_a_sink(step) || !try_to_add(step)) done_.push_back(step);
  }

  [[nodiscard]] bool has_reduction() const {
    return std::ranges::any_of(members_, [&](const Step& step) { return reduces(first_of(step)); });
  }

  bool try_to_add(const Step& step) {
    const graph::Node& first = first_of(step);
    if (first.outputs.empty() || first.outputs[0] == graph::kNoValue) return false;
    const c10::Device device = graph_.values[first.outputs[0]].device;
    if (!options_.can_sweep(device) || reads_any(step, [&](graph::ValueId id) {
          return graph_.values[id].device != device && !graph_.values[id].constant;
        }))
      return false;
    Lowering longer = lowering_;
    if (first.kind == graph::Kind::Contract) {
      const graph::Value& result =
          graph_.values[graph_.nodes[step.reshape.value_or(step.nodes[0])].outputs[0]];
      if (!step.region || step.outputs.size() != 1 || graph_.values[step.outputs[0]].dtype != result.dtype ||
          graph_.values[step.outputs[0]].sizes != result.sizes)
        return false;
      longer.begin_with(*step.region, step.inputs, step.outputs[0]);
    } else if (!lower(step, longer)) {
      return false;
    }
    if (longer.has_failed() || longer.cluster.primitives.size() > kMostPrimitives) return false;
    lowering_ = std::move(longer);
    members_.push_back(step);
    return true;
  }

  bool lower(const Step& step, Lowering& longer) const {
    for (const size_t index : step.nodes) {
      const graph::Node& node = graph_.nodes[index];
      const size_t updates = longer.updates.size();
      longer.add(node);
      const auto is_missing = [&](graph::ValueId value) {
        return value != graph::kNoValue && !users_[value].empty() && !longer.made.contains(value);
      };
      if (longer.has_failed() || std::ranges::any_of(node.outputs, is_missing) ||
          (node.mutates && (!options_.may_update || longer.updates.size() == updates)))
        return false;
    }
    return std::ranges::none_of(longer.updates,
                                [&](const auto& update) { return longer.made.contains(update.first); });
  }

  [[nodiscard]] std::optional<Step> joined() const {
    Step step{.cluster = lowering_.cluster, .inputs = lowering_.inputs};
    for (const Step& member : members_)
      step.nodes.insert(step.nodes.end(), member.nodes.begin(), member.nodes.end());
    const auto computes = [&](size_t i) { return graph_.nodes[i].kind != graph::Kind::View; };
    const auto is_slow = [&](size_t i) { return is_slow_alone(graph_.nodes[i]); };
    if (!has_reduction() ||
        (std::ranges::count_if(step.nodes, computes) < 2 && std::ranges::none_of(step.nodes, is_slow)))
      return {};
    std::set<graph::ValueId> bases;
    const auto give = [&](graph::ValueId id, int primitive) {
      const graph::Value& value = graph_.values[id];
      step.outputs.push_back(id);
      step.cluster->outputs.push_back({primitive, dtype_of(value.dtype), value.strides});
      // Two views of one tensor would no longer share their memory.
      return bases.insert(bases_[id]).second &&
             factors_of(value.sizes, value.strides) == dense_by(value.sizes, value.strides);
    };
    for (const auto& [id, primitive] : lowering_.made) {
      const auto is_outside = [&](size_t user) { return std::ranges::count(step.nodes, user) == 0; };
      if (std::ranges::any_of(users_[id], is_outside) && !give(id, primitive)) return {};
    }
    for (const auto& [id, primitive] : lowering_.updates) {
      if (!give(id, primitive)) return {};
    }
    step.updates = lowering_.updates.size();
    step.reshape = members_[0].reshape;
    return step.outputs.empty() ? std::nullopt : std::optional(step);
  }

  // Whether a step holds a view of the layer's result.
  [[nodiscard]] bool views(const Step& step, const Step& layer) const {
    const graph::Node& first = first_of(step);
    return !step.cluster && first.kind == graph::Kind::View &&
           bases_[first.outputs[0]] == bases_[layer.outputs[0]];
  }

  // The open cluster with the finished step `index` and its views in front, if nothing else needs those.
  [[nodiscard]] std::optional<Step> joined_with_layer(size_t index) const {
    const Step& layer = done_[index];
    std::vector<Step> steps{layer};
    std::copy_if(done_.begin() + static_cast<int64_t>(index) + 1, done_.end(), std::back_inserter(steps),
                 [&](const Step& step) { return views(step, layer); });
    steps.insert(steps.end(), members_.begin(), members_.end());
    Clusterer longer(graph_, users_, options_);
    if (!std::ranges::all_of(steps, [&](const Step& step) { return longer.try_to_add(step); })) return {};
    std::optional<Step> step = longer.joined();
    const auto is_its_result = [&](graph::ValueId id) { return bases_[id] == bases_[layer.outputs[0]]; };
    if (!step || std::ranges::any_of(step->outputs, is_its_result)) return {};
    return !options_.has_sink || options_.has_sink(graph_, *step) ? step : std::nullopt;
  }

  // The layer then runs later than it did, so nothing may have been overwritten since.
  std::optional<Step> take_a_layer() {
    if (lowering_.cluster.region || !has_reduction()) return {};
    for (size_t index = done_.size(); index-- > 0;) {
      const Step& earlier = done_[index];
      if (std::ranges::any_of(earlier.nodes, [&](size_t i) { return writes_in_place(graph_.nodes[i]); }))
        break;
      const auto is_its_result = [&](graph::ValueId id) { return bases_[id] == bases_[earlier.outputs[0]]; };
      if (!needs_a_sink(earlier) || std::ranges::none_of(lowering_.inputs, is_its_result)) continue;
      if (std::optional<Step> step = joined_with_layer(index)) {
        std::erase_if(done_,
                      [&](const Step& it) { return std::ranges::count(step->nodes, it.nodes[0]) > 0; });
        return step;
      }
    }
    return {};
  }

  void close() {
    std::optional<Step> step = take_a_layer();
    if (!step) step = joined();
    if (step) {
      step->engine = options_.engine_of ? options_.engine_of(graph_, *step) : "";
      members_ = {*step};
    }
    done_.insert(done_.end(), members_.begin(), members_.end());
    members_.clear();
    lowering_ = Lowering(graph_);
  }

  const graph::Graph& graph_;
  const Options& options_;
  Lowering lowering_;
  const Users& users_;
  std::vector<graph::ValueId> bases_;  // what each value is a view of
  std::vector<Step> members_, done_;
};

}  // namespace

std::vector<Step> with_clusters(const graph::Graph& graph, const Users& users, const std::vector<Step>& steps,
                                const Options& options) {
  return Clusterer(graph, users, options).run(steps);
}

}  // namespace fusebench::plan
