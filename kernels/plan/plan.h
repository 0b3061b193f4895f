// From a graph to steps: the regions that are fused, and the calls that run as they did.
#pragma once

#include <functional>

#include "kernels/graph/graph.h"
#include "kernels/plan/cluster.h"

namespace fusebench::plan {

struct Step {
  std::vector<size_t> nodes;  // In order. The step runs in the place of the last.
  std::optional<Region> region;
  std::optional<Cluster> cluster;
  std::string reason;  // Why there is neither.

  std::vector<graph::ValueId> inputs, outputs;
  size_t updates =
      0;  // So many of the last outputs are copied into the tensors that those values already are.
  // A linear layer whose result is reshaped gets x in that shape instead, by this node's sizes.
  std::optional<size_t> reshape;
  std::string engine;  // At the graph's sizes.
};

struct Plan {
  std::vector<Step> steps;
};

struct Options {
  // The other steps go to a compiler, which joins pointwise ops with what is around them.
  bool rest_is_compiled = false;
  Engine engine = Engine::Auto;
  // Whether there may be clusters on that device. If it is not set, there are none.
  std::function<bool(c10::Device)> can_sweep;
  bool may_update = false;  // Whoever runs the plan does a step's updates.
  // What would compute a step's region or cluster.
  std::function<std::string(const graph::Graph&, const Step&)> engine_of;
  // Whether a step's cluster is fastest with a sink. If it is not set, each is.
  std::function<bool(const graph::Graph&, const Step&)> has_sink;
};

Plan make_plan(const graph::Graph& graph, const Options& options);

// A line for each region or cluster, and one for each reason to leave calls alone.
std::string describe(const Plan& plan, const graph::Graph& graph);

epilogue::Dtype dtype_of(at::ScalarType dtype);

}  // namespace fusebench::plan
