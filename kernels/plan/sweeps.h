// From a cluster to its sweeps. A value is computed again wherever it is used, so only the results of
// reductions reach memory.
#pragma once

#include "kernels/plan/cluster.h"
#include "kernels/plan/sweep_tiling.h"

namespace fusebench::plan {

// The buffers are the step's tensors, its outputs, the region's result, and then temporary ones.
struct Buffers {
  int first_output, layer;
  std::vector<int64_t> bytes;  // of the temporary ones, and zero for the others

  int add(int64_t size) {
    bytes.push_back(size);
    return static_cast<int>(bytes.size()) - 1;
  }
};

struct Sweeps {
  Buffers buffers;
  std::vector<Sweep> sweeps;
};

// With `for_sinks`, a sweep that reads the region's result does so in one formula, as a sink would.
Sweeps sweeps_of(const Cluster& cluster, const std::vector<TensorLayout>& tensors, const Access& layer,
                 const SweepTarget& target, bool for_sinks);

}  // namespace fusebench::plan
