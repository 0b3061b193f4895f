// A recorded function with its plan, ready to run.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include "kernels/graph/record.h"
#include "kernels/ops/layout.h"
#include "kernels/plan/plan.h"

namespace fusebench::ops {

// With the engines that the graph's devices would use. Clusters need fixed sizes, and have no gradients.
plan::Plan plan_for(const graph::Graph& graph, plan::Options options, bool may_have_clusters);

class Program {
 public:
  Program(graph::Recording recording, plan::Engine engine);

  // If not, the function itself must be called.
  [[nodiscard]] bool fuses() const { return fuses_; }
  [[nodiscard]] const std::string& description() const { return description_; }

  [[nodiscard]] Tensors run(const Tensors& arguments) const;

 private:
  struct Instruction {
    plan::Step step;
    std::string text;  // of its region or cluster
    std::optional<c10::OperatorHandle> op;
    std::vector<graph::ValueId> last_uses;
  };

  void run_fused(const Instruction& instruction, Tensors& values) const;
  static void run_as_recorded(const graph::Node& node, const c10::OperatorHandle& op, Tensors& values);

  graph::Recording recording_;
  std::vector<Instruction> instructions_;
  std::string description_;
  bool fuses_ = false;
};

}  // namespace fusebench::ops
