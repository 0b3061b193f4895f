// Joins the steps around pooling, reductions and norms into clusters.
#pragma once

#include "kernels/plan/plan.h"

namespace fusebench::plan {

std::vector<Step> with_clusters(const graph::Graph& graph, const std::vector<Step>& steps,
                                const Options& options);

}  // namespace fusebench::plan
