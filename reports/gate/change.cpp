#include "reports/gate/change.h"

#include <algorithm>
#include <cmath>

#include "reports/statistics.h"
#include "reports/summary.h"

namespace fusebench::gate {
namespace {

// Neighbours only ever slow a CPU sample down, so the fastest is the least disturbed. A GPU's first samples
// are its fastest because it has not yet heated up, so there the median repeats better.
constexpr DeviceTraits kCpu{
    .sample_quantile = 0, .process_spread = 0.03, .live_threshold = 0.05, .stored_threshold = 0.10};
constexpr DeviceTraits kGpu{
    .sample_quantile = 0.5, .process_spread = 0.005, .live_threshold = 0.015, .stored_threshold = 0.05};

// The assumed spread counts as this many runs, so that two or three alike by luck prove nothing.
constexpr int64_t kPriorRuns = 4;

// The shares of runs set aside at each end.
struct Trim {
  double low;
  double high;
};
constexpr Trim kTrimTimes{.low = 0, .high = 0.25};
constexpr Trim kTrimRatios{.low = 0.2, .high = 0.2};

struct Level {
  double value;
  double variance;
  int64_t degrees_of_freedom;
};

// A trimmed mean, with Yuen's variance drawn toward `prior_variance`.
Level trimmed_level(std::vector<double> values, Trim trim, double prior_variance) {
  std::ranges::sort(values);
  const auto n = static_cast<double>(values.size());
  const std::vector<double> kept(values.begin() + static_cast<int64_t>(n * trim.low),
                                 values.end() - static_cast<int64_t>(n * trim.high));
  for (double& value : values) value = std::clamp(value, kept.front(), kept.back());
  const double squares = std::pow(standard_deviation(values), 2) * (n - 1);
  const int64_t freedom = kPriorRuns + std::ssize(kept) - 1;
  const double variance = (kPriorRuns * prior_variance + squares) / static_cast<double>(freedom);
  return {.value = mean(kept),
          .variance = variance / static_cast<double>(kept.size()),
          .degrees_of_freedom = freedom};
}

// `logs` gives a run's samples as logarithms.
Level level_of(std::span<const Run> runs, auto logs, double fraction, Trim trim, double process_spread) {
  std::vector<double> per_run;
  std::vector<double> sampling_variances;
  for (const Run& run : runs) {
    const std::vector<double> samples = logs(run);
    if (samples.empty()) continue;
    per_run.push_back(quantile(samples, fraction));
    const double width = quantile(samples, 0.75) - quantile(samples, 0.25);
    sampling_variances.push_back(width * width / static_cast<double>(samples.size()));
  }
  // Too few runs cannot show their own noise, but their samples can.
  const double sampling = per_run.size() < 3 ? mean(sampling_variances) : 0;
  return trimmed_level(per_run, trim, process_spread * process_spread + sampling);
}

auto log_times(std::vector<double> Run::*samples) {
  return [samples](const Run& run) {
    std::vector<double> logs = run.*samples;
    for (double& value : logs) value = std::log(value);
    return logs;
  };
}

}  // namespace

const DeviceTraits& traits_of(std::string_view device) { return device == "cpu" ? kCpu : kGpu; }

double Change::margin(double tail) const { return student_t(tail, degrees_of_freedom) * standard_error; }

std::optional<Changes> measure_changes(std::span<const Run> base, std::span<const Run> head,
                                       const DeviceTraits& traits) {
  const auto is_empty = [](const Run& run) { return run.candidate_ms.empty(); };
  if (std::ranges::all_of(base, is_empty) || std::ranges::all_of(head, is_empty)) return std::nullopt;
  const auto change = [&](auto logs, double fraction, Trim trim) {
    const Level before = level_of(base, logs, fraction, trim, traits.process_spread);
    const Level after = level_of(head, logs, fraction, trim, traits.process_spread);
    return Change{.value = after.value - before.value,
                  .standard_error = std::sqrt(before.variance + after.variance),
                  .degrees_of_freedom = before.degrees_of_freedom + after.degrees_of_freedom};
  };
  Changes changes{.candidate = change(log_times(&Run::candidate_ms), traits.sample_quantile, kTrimTimes),
                  .reference = change(log_times(&Run::reference_ms), traits.sample_quantile, kTrimTimes),
                  .lost_speedup = change(log_ratios, 0.5, kTrimRatios)};
  changes.lost_speedup.value = -changes.lost_speedup.value;
  return changes;
}

}  // namespace fusebench::gate
