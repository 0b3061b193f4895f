// The launches of one cluster, for tensors of known strides on one GPU.
#pragma once

#include <variant>

#include "kernels/cuda/kernel_names.h"
#include "kernels/plan/box_sinks.h"
#include "kernels/plan/matrix_sinks.h"
#include "kernels/plan/sweeps.h"

namespace fusebench::plan {

struct RegionLaunch {};  // The region runs as it would alone.

struct BoxLaunch {
  cuda::sm90::BoxPlan plan;
  cuda::sm90::BoxSink sink;
};

struct GemmLaunch {
  Choice host;
  cuda::MatrixSink sink;
};

struct Launch {
  std::variant<RegionLaunch, BoxLaunch, GemmLaunch, cuda::SweepLaunch> what;
  cuda::KernelName kernel;
  std::vector<int> buffers;  // those that it reads or writes
};

struct Schedule {
  Buffers buffers;
  std::vector<Launch> launches;
  double us = 0;

  [[nodiscard]] bool has_sink() const;
};

// What is known of a cluster's region.
struct LayerSetting {
  LayerStep step;
  TensorLayout result;
  std::vector<TensorLayout> operands;  // of its tail, with their trailing dimensions
};

// Each way to run it, the fastest first. The region's result may be stored and swept, stored by a sink that
// also does the first sweep, or never stored but computed for each sweep.
std::vector<Schedule> schedules_of(const Cluster& cluster, const std::vector<TensorLayout>& tensors,
                                   const std::optional<LayerSetting>& layer, const Gpu& gpu);

// Such as "sm90_box+sweep", with `region_engine` for a RegionLaunch.
std::string engines_of(const Schedule& schedule, std::string_view region_engine);

}  // namespace fusebench::plan
