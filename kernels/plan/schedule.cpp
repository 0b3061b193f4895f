#include "kernels/plan/schedule.h"

#include <algorithm>

#include "kernels/plan/box_costs.h"
#include "kernels/plan/layer_costs.h"

namespace fusebench::plan {
namespace {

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
    if (region.engine == Engine::Auto || region.engine == Engine::Box)
      plans_ = box_plans_for(layer->step, gpu);
  }

  std::optional<Schedule> run(Way way) {
    if (way != Way::Swept && plans_.empty()) return {};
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
      if (!add_sink(sweep, is_stored)) return {};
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

  bool add_sink(const Sweep& sweep, bool stores) {
    const int layer = layer_.result.buffer;
    const int state_buffer = schedule_.buffers.add(0);
    const cuda::sm90::BoxPlan* best_plan = nullptr;
    PlannedSink best;
    double least = INFINITY, own_us = 0;
    for (const cuda::sm90::BoxPlan& plan : plans_) {
      const std::optional<PlannedSink> planned = plan_sink(plan, layer_, stores, &sweep, state_buffer);
      if (!planned || (planned->finish && !tile_sweep(*planned->finish, target_))) continue;
      const double results =
          planned->finish ? static_cast<double>(planned->state_bytes) : bytes_moved(sweep.after);
      const BoxWork work{planned->sink.stored.exists(), sweep.reduces(), planned->instructions,
                         results + bytes_moved(layer_.tail)};
      const double us = box_us(plan, work, gpu_.multiprocessors);
      const double total = us + (planned->finish ? sweep_us(*planned->finish) : 0);
      if (total < least) least = total, own_us = us, best_plan = &plan, best = *planned;
    }
    if (best_plan == nullptr) return false;
    schedule_.us += own_us;
    schedule_.buffers.bytes[state_buffer] = best.state_bytes;
    if (stores) schedule_.buffers.bytes[layer] = count_of(layer_.sizes) * bytes_of(layer_.result.dtype);
    schedule_.launches.push_back({BoxLaunch{*best_plan, best.sink}, cuda::box_kernel(*best_plan, best.sink),
                                  buffers_of({&best.sink.stored, &best.sink.before}, best.sink.outlet)});
    if (best.finish) add_sweep(*best.finish);
    return true;
  }

  const Cluster& cluster_;
  const std::vector<TensorLayout>& tensors_;
  const Gpu& gpu_;
  SweepTarget target_;
  LayerTail layer_;
  double region_us_ = 0;
  std::vector<cuda::sm90::BoxPlan> plans_;
  Schedule schedule_;
};

}  // namespace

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
    names +=
        std::array{region_engine, name_of(Engine::Box), std::string_view("sweep")}.at(launch.what.index());
  }
  return names;
}

}  // namespace fusebench::plan
