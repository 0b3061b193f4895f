// Running a cluster, and the op that does so.
#pragma once

#include "kernels/ops/layout.h"
#include "kernels/plan/schedule.h"

namespace fusebench::ops {

// For tensors that need have no data. Throws if they do not fit the cluster.
std::vector<plan::Schedule> schedules_for(const plan::Cluster& cluster, at::TensorList tensors,
                                          const plan::Gpu& gpu);

Tensors run_schedule(const plan::Cluster& cluster, const plan::Schedule& schedule, at::TensorList tensors);

// What the fastest schedule would use on `device`.
std::string engines_for(const plan::Cluster& cluster, at::TensorList tensors, c10::Device device);

// Through the dispatcher.
Tensors call_cluster(const std::string& cluster, at::TensorList tensors);

}  // namespace fusebench::ops
