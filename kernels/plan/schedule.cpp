#include "kernels/plan/schedule.h"

#include <algorithm>

#include "kernels/plan/box_costs.h"
#include "kernels/plan/layer_costs.h"

namespace fusebench::plan {
namespace {

using cuda::sm90::BoxPlan;

enum class Way { Swept, StoredBySink, NeverStored };

// Of the tensors other than `buffer`.
double bytes_moved(const Formula& formula, int buffer = -1) {
  double bytes = 0;
  for (const auto* accesses : {&formula.reads, &formula.writes}) {
    for (const Access& access : *accesses)
      bytes += access.buffer == buffer
                   ? 0
                   : static_cast<double>(count_of_distinct(access.factors) * bytes_of(access.dtype));
  }
  return bytes;
}

double sweep_us(const Sweep& sweep) {
  constexpr double kStartUs = 4;
  constexpr double kInstructionsPerUs = 2.3e7;
  constexpr double kInstructionsOfAnElement = 8;
  constexpr double kShareReadAgain = 0.3;  // from memory rather than a cache
  const double before =
      bytes_moved(sweep.before) * (sweep.reads_states ? state_bytes(sweep.reducer) / 4.0 : 1);
  const double again = bytes_moved(sweep.again);
  const double bytes =
      before + bytes_moved(sweep.after) + again - (1 - kShareReadAgain) * std::min(before, again / 2);
  const double instructions =
      kInstructionsOfAnElement + sweep.before.instructions() + sweep.again.instructions();
  return kStartUs + overlapped(bytes / kMemoryBytesPerUs, static_cast<double>(count_of(sweep.sizes)) *
                                                              instructions / kInstructionsPerUs);
}

std::vector<int> buffers_of(std::initializer_list<const cuda::BoundFormula*> formulas,
                            const cuda::BoundOutlet& outlet) {
  std::vector<int> buffers;
  const auto add = [&](const cuda::BoundFormula& formula) {
    for (const auto* tensors : {&formula.reads, &formula.writes})
      std::ranges::transform(*tensors, std::back_inserter(buffers), &cuda::BoundTensor::buffer);
  };
  for (const cuda::BoundFormula* formula : formulas) add(*formula);
  add(outlet.after);
  if (outlet.states) buffers.push_back(outlet.states->buffer);
  return buffers;
}

cuda::KernelName kernel_of(const BoxLaunch& box) { return cuda::box_kernel(box.plan, box.sink); }

cuda::KernelName kernel_of(const GemmLaunch& gemm) {
  return gemm.host.product ? cuda::product_sink_kernel(*gemm.host.product, gemm.sink)
                           : cuda::split_gemm_sink_kernel(gemm.sink);
}

class Scheduler {
 public:
  Scheduler(const Cluster& cluster, const std::vector<TensorLayout>& tensors,
            const std::optional<LayerSetting>& layer, const Gpu& gpu)
      : cluster_(cluster), tensors_(tensors), gpu_(gpu), target_{gpu.multiprocessors} {
    for (const TensorLayout& tensor : tensors) target_.is_unaligned.push_back(!tensor.is_aligned);
    layer_.result.buffer = static_cast<int>(tensors.size() + cluster.outputs.size());
    if (!layer || !cluster.region) return;
    const Region& region = *cluster.region;
    layer_ =
        layer_tail(region.tail, layer->operands, region.layer.tensors(), layer->result, layer_.result.buffer);
    region_us_ = choose_engine(layer->step, gpu, region.engine).us;
    step_ = layer->step;
    if (region.engine == Engine::Auto || region.engine == Engine::Box) boxes_ = box_plans_for(step_, gpu);
    gemms_ = hosts_of_sinks(step_, gpu, region.engine);
  }

  std::optional<Schedule> run(Way way) {
    if (way != Way::Swept && boxes_.empty() && gemms_.empty()) return {};
    auto [buffers, sweeps] = sweeps_of(cluster_, tensors_, layer_.result, target_, way != Way::Swept);
    schedule_ = {.buffers = buffers};
    const int layer = layer_.result.buffer;
    bool is_stored = way == Way::Swept;
    if (is_stored && cluster_.region) {
      Launch& launch = schedule_.launches.emplace_back();
      launch.what = RegionLaunch{};
      launch.buffers = {layer};
      schedule_.us += region_us_;
    }
    for (const Sweep& sweep : sweeps) {
      if (is_stored || !(sweep.before.reads_buffer(layer) || sweep.after.reads_buffer(layer) ||
                         sweep.again.reads_buffer(layer))) {
        add_sweep(sweep);
        continue;
      }
      is_stored = way == Way::StoredBySink;
      if (!(boxes_.empty() ? add_gemm_sink(sweep, is_stored) : add_box_sink(sweep, is_stored))) return {};
    }
    return std::move(schedule_);
  }

 private:
  void add_sweep(const Sweep& sweep) {
    cuda::SweepLaunch launch = tile_sweep(sweep, target_).value();
    schedule_.us += sweep_us(sweep);
    const int parts = launch.geometry.parts.value;
    if (!sweep.reduces() || parts == 1) return add_launch(launch);
    const int64_t rows = count_of(sweep.kept_sizes());
    const int buffer = schedule_.buffers.add(rows * parts * state_bytes(sweep.reducer));
    const Sizes strides = launch.tiling.team_is_inner ? Sizes{parts, 1} : Sizes{1, rows};
    const PartStates states{
        {buffer, epilogue::Dtype::Float32, factors_of({rows}, strides)}, parts, strides[1]};
    add_launch(tile_sweep(sweep, target_, &states).value());
    add_sweep(finishing(sweep, {buffer, epilogue::Dtype::Float32, factors_of({rows, parts}, strides)},
                        {rows, parts}, {1, parts}));
  }

  void add_launch(const cuda::SweepLaunch& launch) {
    schedule_.launches.push_back(
        {launch, sweep_kernel(launch), buffers_of({&launch.before, &launch.again}, launch.outlet)});
  }

  bool add_box_sink(const Sweep& sweep, bool stores) {
    const auto plan_on = [&](const BoxPlan& plan, int states) {
      return plan_sink(plan, layer_, stores, &sweep, states);
    };
    const auto time_of = [&](const BoxPlan& plan, const PlannedSink& planned, double result_bytes) {
      const BoxWork work{planned.sink.stored.exists(), sweep.reduces(), planned.instructions,
                         result_bytes + bytes_moved(layer_.tail)};
      return box_us(plan, work, gpu_.multiprocessors);
    };
    return add_sink<BoxLaunch>(sweep, stores, boxes_, plan_on, time_of);
  }

  bool add_gemm_sink(const Sweep& sweep, bool stores) {
    const auto plan_on = [&](const Choice& host, int states) {
      return plan_sink(host.product ? cuda::kStreamingPiece : cuda::kSplitPiece, layer_, stores, sweep,
                       states);
    };
    const auto time_of = [&](const Choice& host, const auto& planned, double result_bytes) {
      const double share =
          (planned.sink.stored.exists() ? 1 : 0) + result_bytes / static_cast<double>(layer_bytes());
      return us_with_sink(host, step_, {planned.instructions, share}, gpu_);
    };
    // Another tiling may add in another order, and a value could then exceed its own row's maximum.
    for (const Launch& launch : schedule_.launches) {
      if (const auto* earlier = std::get_if<GemmLaunch>(&launch.what))
        return add_sink<GemmLaunch>(sweep, stores, std::vector{earlier->host}, plan_on, time_of);
    }
    return add_sink<GemmLaunch>(sweep, stores, gemms_, plan_on, time_of);
  }

  // In the host with which it and its finishing take the least time.
  template <class SinkLaunch, class Host, class PlanOn, class TimeOf>
  bool add_sink(const Sweep& sweep, bool stores, const std::vector<Host>& hosts, const PlanOn& plan_on,
                const TimeOf& time_of) {
    const int state_buffer = schedule_.buffers.add(0);
    const Host* best_host = nullptr;
    Planned<decltype(SinkLaunch::sink)> best;
    double least = INFINITY, own_us = 0;
    for (const Host& host : hosts) {
      const auto planned = plan_on(host, state_buffer);
      if (!planned || (planned->finish && !tile_sweep(*planned->finish, target_))) continue;
      const double us =
          time_of(host, *planned,
                  planned->finish ? static_cast<double>(planned->state_bytes) : bytes_moved(sweep.after));
      const double total = us + (planned->finish ? sweep_us(*planned->finish) : 0);
      if (total < least) least = total, own_us = us, best_host = &host, best = *planned;
    }
    if (best_host == nullptr) return false;
    schedule_.us += own_us;
    schedule_.buffers.bytes[state_buffer] = best.state_bytes;
    if (stores) schedule_.buffers.bytes[layer_.result.buffer] = layer_bytes();
    const SinkLaunch launch{*best_host, best.sink};
    schedule_.launches.push_back(
        {launch, kernel_of(launch), buffers_of({&best.sink.stored, &best.sink.before}, best.sink.outlet)});
    if (best.finish) add_sweep(*best.finish);
    return true;
  }

  [[nodiscard]] int64_t layer_bytes() const { return count_of(layer_.sizes) * bytes_of(layer_.result.dtype); }

  const Cluster& cluster_;
  const std::vector<TensorLayout>& tensors_;
  const Gpu& gpu_;
  SweepTarget target_;
  LayerTail layer_;
  double region_us_ = 0;
  LayerStep step_;
  std::vector<BoxPlan> boxes_;
  std::vector<Choice> gemms_;
  Schedule schedule_;
};

}  // namespace

bool Schedule::has_sink() const {
  return std::ranges::any_of(launches, [](const Launch& launch) {
    return std::holds_alternative<BoxLaunch>(launch.what) || std::holds_alternative<GemmLaunch>(launch.what);
  });
}

std::vector<Schedule> schedules_of(const Cluster& cluster, const std::vector<TensorLayout>& tensors,
                                   const std::optional<LayerSetting>& layer, const Gpu& gpu) {
  Scheduler scheduler(cluster, tensors, layer, gpu);
  std::vector<Schedule> all;
  for (const Way way : {Way::Swept, Way::StoredBySink, Way::NeverStored}) {
    if (auto schedule = scheduler.run(way)) all.push_back(std::move(*schedule));
  }
  std::ranges::stable_sort(all, {}, &Schedule::us);
  return all;
}

std::string engines_of(const Schedule& schedule, std::string_view region_engine) {
  std::string names;
  for (const Launch& launch : schedule.launches) {
    names += names.empty() ? "" : "+";
    if (const auto* gemm = std::get_if<GemmLaunch>(&launch.what)) names += name_of(gemm->host.engine);
    if (std::holds_alternative<RegionLaunch>(launch.what)) names += region_engine;
    if (std::holds_alternative<BoxLaunch>(launch.what)) names += name_of(Engine::Box);
    if (std::holds_alternative<cuda::SweepLaunch>(launch.what)) names += "sweep";
  }
  return names;
}

}  // namespace fusebench::plan
