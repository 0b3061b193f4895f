#include "kernels/ops/clusters.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/core/DeviceGuard.h>
#include <torch/csrc/autograd/autograd_not_implemented_fallback.h>
#include <torch/library.h>

#include <map>

#include "kernels/ops/aten.h"
#include "kernels/ops/chains.h"
#include "kernels/ops/compute.h"
#include "kernels/ops/cuda_engines.h"
#include "kernels/ops/primitives.h"
#include "kernels/plan/lowering.h"

namespace fusebench::ops {
namespace {

using plan::Cluster;

std::optional<RegionTensors> region_tensors_of(const Cluster& cluster, at::TensorList tensors) {
  if (!cluster.region) return {};
  return RegionTensors(*cluster.region, tensors.slice(0, cluster.region_tensors()));
}

at::Tensor empty_output(const Cluster& cluster, size_t index, const at::Tensor& like) {
  const plan::ClusterOutput& output = cluster.outputs[index];
  return at::empty_strided(cluster.primitives[output.primitive].sizes, output.strides,
                           like.options().dtype(scalar_type_of(output.dtype)));
}

Tensors empty_outputs(const Cluster& cluster, const at::Tensor& like) {
  Tensors outputs(cluster.outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = empty_output(cluster, i, like);
  return outputs;
}

void run_gemm(const plan::GemmLaunch& gemm, const cuda::KernelName& kernel, cuda::Addresses addresses,
              const plan::Region& region, const RegionTensors& tensors) {
  const at::Tensor bias = tensors.bias.defined() ? tensors.bias.contiguous() : tensors.bias;
  const cuda::SinkCall call{gemm.sink, kernel, addresses};
  const cuda::BoundFormula& stored = gemm.sink.stored;
  run_engine(gemm.host, region.layer, tensors,
             {.epilogue = {channel_values(bias, {})}, .sink = &call, .is_summed = region.is_summed},
             stored.exists() ? addresses[stored.writes[0].buffer] : nullptr);
}

// A cluster with its schedule for each way in which its tensors have come.
class ScheduledCluster {
 public:
  explicit ScheduledCluster(std::string_view text) : cluster_(plan::decode_cluster(text)) {}

  [[nodiscard]] const Cluster& cluster() const { return cluster_; }

  Tensors run(at::TensorList tensors) {
    const c10::Device device = tensors[0].device();
    std::vector<int64_t> key{cluster_.region && allows_tf32(cluster_.region->layer) ? 1 : 0, device.index()};
    for (const at::Tensor& tensor : tensors) {
      TORCH_CHECK(tensor.device() == device, "fusebench: a tensor is on ", tensor.device(),
                  ", and another on ", device);
      key.insert(key.end(), {static_cast<int64_t>(tensor.scalar_type()), starts_on_16_bytes(tensor) ? 1 : 0,
                             tensor.dim()});
      key.insert(key.end(), tensor.sizes().begin(), tensor.sizes().end());
      key.insert(key.end(), tensor.strides().begin(), tensor.strides().end());
    }
    auto found = schedules_.find(key);
    if (found == schedules_.end()) {
      const plan::Gpu gpu = gpu_of(device);
      TORCH_CHECK(gpu.specialises, "fusebench: no kernel can be compiled for ", device);
      found = schedules_.emplace(key, schedules_for(cluster_, tensors, gpu).at(0)).first;
    }
    return run_schedule(cluster_, found->second, tensors);
  }

 private:
  Cluster cluster_;
  std::map<std::vector<int64_t>, plan::Schedule> schedules_;
};

template <bool kMeta>
Tensors cluster_kernel(at::TensorList tensors, TorchText text) {
  constexpr size_t kMostKept = 1024;
  thread_local std::map<std::string, ScheduledCluster, std::less<>> kept;
  TORCH_CHECK(!tensors.empty(), "fusebench: a cluster takes at least one tensor");
  auto found = kept.find(view_of(text));
  if (found == kept.end()) {
    if (kept.size() == kMostKept) kept.clear();
    found = kept.emplace(view_of(text), view_of(text)).first;
  }
  return kMeta ? empty_outputs(found->second.cluster(), tensors[0]) : found->second.run(tensors);
}

}  // namespace

std::vector<plan::Schedule> schedules_for(const Cluster& cluster, at::TensorList tensors,
                                          const plan::Gpu& gpu) {
  std::vector<plan::TensorLayout> layouts;
  std::ranges::transform(tensors, std::back_inserter(layouts), layout_of);
  for (const plan::Primitive& it : cluster.primitives) {
    if (it.kind != plan::Primitive::Kind::Tensor) continue;
    TORCH_CHECK(it.x < std::ssize(tensors) && layouts[it.x].sizes == it.sizes &&
                    plan::suits_a_cluster({it.sizes, layouts[it.x].strides, tensors[it.x].scalar_type()}),
                "fusebench: tensor ", it.x, " is not as the cluster was planned for");
  }
  std::optional<plan::LayerSetting> layer;
  if (const auto parts = region_tensors_of(cluster, tensors); parts && cluster.region) {
    const plan::Region& region = *cluster.region;
    check_tensors(region, *parts);
    layer = {layer_step_of(region, *parts, gpu), layout_of_result(region, *parts)};
    TORCH_CHECK(layer->result.sizes == cluster.primitives[0].sizes,
                "fusebench: the layer is not as the cluster was planned for");
    for (const at::Tensor& operand : parts->operands) {
      check_fits(operand, layer->result.sizes);
      layer->operands.push_back(layout_of(operand));
    }
  }
  return schedules_of(cluster, layouts, layer, gpu);
}

Tensors run_schedule(const Cluster& cluster, const plan::Schedule& schedule, at::TensorList tensors) {
  const c10::DeviceGuard device(tensors[0].device());
  const std::optional<RegionTensors> layer = region_tensors_of(cluster, tensors);
  Tensors outputs(cluster.outputs.size());
  Tensors buffers = tensors.vec();
  buffers.resize(schedule.buffers.bytes.size());
  // Only when a launch needs it, so that an output is not held beside an earlier engine's scratch memory.
  const auto allocate = [&](int buffer) {
    if (buffer >= schedule.buffers.layer)
      return at::empty({schedule.buffers.bytes[buffer]}, tensors[0].options().dtype(at::kByte));
    const size_t index = buffer - schedule.buffers.first_output;
    return outputs[index] = empty_output(cluster, index, tensors[0]);
  };
  std::vector<void*> addresses(buffers.size());
  std::vector<const plan::Launch*> last_users(buffers.size());
  for (const plan::Launch& launch : schedule.launches) {
    for (const int buffer : launch.buffers) last_users[buffer] = &launch;
  }
  std::string_view region_engine;
  for (const plan::Launch& launch : schedule.launches) {
    if (std::holds_alternative<plan::RegionLaunch>(launch.what)) {
      buffers[schedule.buffers.layer] = compute_forward(cluster.region.value(), layer.value())[0];
      region_engine = last_engine();
    }
    for (const int i : launch.buffers) {
      if (!buffers[i].defined()) buffers[i] = allocate(i);
      addresses[i] = const_cast<void*>(buffers[i].const_data_ptr());
    }
    if (const auto* box = std::get_if<plan::BoxLaunch>(&launch.what))
      run_box(*box, launch.kernel, addresses, layer.value());
    if (const auto* gemm = std::get_if<plan::GemmLaunch>(&launch.what))
      run_gemm(*gemm, launch.kernel, addresses, cluster.region.value(), layer.value());
    if (const auto* sweep = std::get_if<cuda::SweepLaunch>(&launch.what))
      run_sweep(*sweep, launch.kernel, addresses);
    for (const int i : launch.buffers) {
      if (last_users[i] == &launch) buffers[i].reset();
    }
  }
  set_last_engine(engines_of(schedule, region_engine));
  return outputs;
}

std::string engines_for(const Cluster& cluster, at::TensorList tensors, c10::Device device) {
  const std::optional<RegionTensors> layer = region_tensors_of(cluster, tensors);
  return engines_of(schedules_for(cluster, tensors, gpu_of(device)).at(0),
                    layer ? engine_for(cluster.region.value(), *layer, device) : "");
}

Tensors call_cluster(const std::string& cluster, at::TensorList tensors) {
  static const auto op = c10::Dispatcher::singleton()
                             .findSchemaOrThrow("fusebench::_cluster", "")
                             .typed<decltype(cluster_kernel<false>)>();
  return op.call(tensors, cluster);
}

TORCH_LIBRARY_FRAGMENT(fusebench, library) {
  library.def("_cluster(Tensor[] tensors, str cluster) -> Tensor[]");
  library.impl("_cluster", torch::dispatch(c10::DispatchKey::CUDA, &cluster_kernel<false>));
  library.impl("_cluster", torch::dispatch(c10::DispatchKey::Meta, &cluster_kernel<true>));
  library.impl("_cluster", torch::dispatch(c10::DispatchKey::Autograd,
                                           torch::autograd::autogradNotImplementedFallback()));
}

}  // namespace fusebench::ops
