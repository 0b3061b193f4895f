// Joins the steps around pooling, reductions and norms into clusters.
#pragma once

#include "kernels/plan/plan.h"

namespace fusebench::plan {

// The nodes that read each value. The graph's outputs are read by the node past its last.
using Users = std::vector<std::vector<size_t>>;

std::vector<Step> with_clusters(const graph::Graph& graph, const Users& users, const std::vector<Step>& steps,
                                const Options& options);

}  // namespace fusebench::plan
