#include "reports/summary.h"

#include <algorithm>
#include <cmath>

#include "reports/statistics.h"

namespace fusebench {
namespace {

constexpr double kTailOf95Percent = 0.025;

std::optional<double> typical_ms(const std::vector<Run>& runs, std::vector<double> Run::*samples) {
  std::vector<double> medians;
  for (const Run& run : runs) {
    if (!(run.*samples).empty()) medians.push_back(median(run.*samples));
  }
  if (medians.empty()) return std::nullopt;
  return geometric_mean(medians);
}

std::optional<Limit> nearest_limit(const Rates& achieved, const Rates& ceilings) {
  const double memory = ceilings.gb_per_s > 0 ? achieved.gb_per_s / ceilings.gb_per_s : 0;
  const double compute = ceilings.tflop_per_s > 0 ? achieved.tflop_per_s / ceilings.tflop_per_s : 0;
  if (memory == 0 && compute == 0) return std::nullopt;
  return Limit{.share = std::max(memory, compute), .bound = memory >= compute ? "memory" : "compute"};
}

std::optional<Speedup> estimate_speedup(const std::vector<Run>& runs) {
  std::vector<double> per_run;
  std::vector<double> per_pair;
  for (const Run& run : runs) {
    std::vector<double> ratios = log_ratios(run);
    if (ratios.empty()) continue;
    per_run.push_back(median(ratios));
    per_pair = std::move(ratios);
  }
  if (per_run.empty()) return std::nullopt;
  const bool several = per_run.size() > 1;
  const Estimate log =
      several ? estimate_mean(per_run, kTailOf95Percent) : estimate_median(per_pair, kTailOf95Percent);
  return Speedup{.value = std::exp(log.value),
                 .low = std::exp(log.low),
                 .high = std::exp(log.high),
                 .basis = several ? "runs" : "samples"};
}

}  // namespace

std::vector<double> log_ratios(const Run& run) {
  std::vector<double> ratios(std::min(run.reference_ms.size(), run.candidate_ms.size()));
  for (size_t i = 0; i < ratios.size(); ++i) ratios[i] = std::log(run.reference_ms[i] / run.candidate_ms[i]);
  return ratios;
}

void summarize(CaseResult& result) {
  const std::vector<Run> none;
  const std::vector<Run>& runs = result.status == Status::ok ? result.runs : none;
  result.reference_ms = typical_ms(runs, &Run::reference_ms);
  result.candidate_ms = typical_ms(runs, &Run::candidate_ms);
  result.speedup = estimate_speedup(runs);

  result.device_ms.reset();
  const auto reference = typical_ms(runs, &Run::reference_device_ms);
  const auto candidate = typical_ms(runs, &Run::candidate_device_ms);
  if (reference && candidate) result.device_ms = {.reference = *reference, .candidate = *candidate};

  result.achieved.reset();
  result.limit.reset();
  if (!result.candidate_ms || !result.work) return;
  result.achieved = Rates{.gb_per_s = result.work->bytes / *result.candidate_ms / 1e6,
                          .tflop_per_s = result.work->flops / *result.candidate_ms / 1e9};
  if (result.ceilings) result.limit = nearest_limit(*result.achieved, *result.ceilings);
}

}  // namespace fusebench
