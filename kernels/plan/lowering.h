// From a graph's nodes to a cluster's primitives.
#pragma once

#include <map>

#include "kernels/graph/graph.h"
#include "kernels/plan/cluster.h"

namespace fusebench::plan {

// A cluster as it grows. After a failure it is of no use, so try a node on a copy.
class Lowering {
 public:
  explicit Lowering(const graph::Graph& graph) : graph_(&graph) {}

  // The region's tensors are `tensors`, and its one result is `result`.
  void begin_with(const Region& region, const std::vector<graph::ValueId>& tensors, graph::ValueId result);

  // Gives primitives to those of the node's outputs that can have one, such as a maximum but not its index.
  void add(const graph::Node& node);

  [[nodiscard]] bool has_failed() const { return has_failed_; }
  [[nodiscard]] const graph::Graph& graph() const { return *graph_; }

  Cluster cluster;
  std::vector<graph::ValueId> inputs;
  std::map<graph::ValueId, int> made;     // the primitive of each value that it computes
  std::map<graph::ValueId, int> updates;  // the new values of those that a node overwrites

  // For reading nodes. Each returns a primitive.
  int fail();
  int value(graph::ValueId id);
  int stage(epilogue::Op op, int x, int p, double a = 0, double b = 0);
  int stage(epilogue::Op op, int x, double a) { return stage(op, x, x, a); }
  int reshaped(int x, const Sizes& sizes);
  int repeated(int x, const Sizes& sizes);
  int broadcast(int x, const Sizes& sizes, int trailing_ones = 0);
  int reduced(epilogue::Reducer reducer, int x, const Sizes& window, double epsilon = 0);
  int result(int reduction, int which);
  [[nodiscard]] Sizes sizes_of(int x) const { return cluster.primitives[x].sizes; }

 private:
  int append(const Primitive& primitive);
  int map(const graph::Node& node);

  const graph::Graph* graph_;
  std::map<graph::ValueId, int> given_;
  bool has_failed_ = false;
};

// Whether a cluster can read or write it.
bool suits_a_cluster(const graph::Value& value);

// In reductions.cpp: a primitive for each of the node's first outputs.
std::vector<int> read_reduction(Lowering& lowering, const graph::Node& node);

}  // namespace fusebench::plan
