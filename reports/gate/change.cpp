#include "reports/gate/change.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "reports/statistics.h"
#include "reports/summary.h"

namespace fusebench::gate {
namespace {

// Neighbours only ever slow a CPU sample down, so the fastest is the least disturbed. A GPU's first samples
// are its fastest because it has not yet heated up, so there the median repeats better.
constexpr DeviceTraits kCpu{
    .stored_quantile = 0, .process_spread = 0.03, .live_threshold = 0.05, .stored_threshold = 0.10};
constexpr DeviceTraits kGpu{
    .stored_quantile = 0.5, .process_spread = 0.005, .live_threshold = 0.015, .stored_threshold = 0.05};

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

// One figure for each run that has samples, and how uncertain its samples leave it.
struct Figures {
  std::vector<double> values;
  std::vector<double> sampling_variances;
};

// `logs` gives a run's samples as logarithms.
Figures figures_of(std::span<const Run> runs, auto logs, double fraction) {
  Figures figures;
  for (const Run& run : runs) {
    const std::vector<double> samples = logs(run);
    if (samples.empty()) continue;
    figures.values.push_back(quantile(samples, fraction));
    const double width = quantile(samples, 0.75) - quantile(samples, 0.25);
    figures.sampling_variances.push_back(width * width / static_cast<double>(samples.size()));
  }
  return figures;
}

Change unpaired_change(const Figures& base, const Figures& head, Trim trim, double process_variance) {
  const auto level = [&](const Figures& side) {
    // Too few runs cannot show their own noise, but their samples can.
    const double sampling = side.values.size() < 3 ? mean(side.sampling_variances) : 0;
    return trimmed_level(side.values, trim, process_variance + sampling);
  };
  const Level before = level(base);
  const Level after = level(head);
  return {.value = after.value - before.value,
          .standard_error = std::sqrt(before.variance + after.variance),
          .degrees_of_freedom = before.degrees_of_freedom + after.degrees_of_freedom};
}

// A shared machine's speed drifts by far more than any threshold, but runs taken together drift together.
Change paired_change(const Figures& base, const Figures& head, double process_variance) {
  std::vector<double> differences(head.values.size());
  std::ranges::transform(head.values, base.values, differences.begin(), std::minus{});
  const double sampling = median(base.sampling_variances) + median(head.sampling_variances);
  const Level level = trimmed_level(differences, kTrimRatios, 2 * process_variance + sampling);
  return {.value = level.value,
          .standard_error = std::sqrt(level.variance),
          .degrees_of_freedom = level.degrees_of_freedom};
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
                                       const DeviceTraits& traits, bool alternated) {
  const auto is_empty = [](const Run& run) { return run.candidate_ms.empty(); };
  if (std::ranges::all_of(base, is_empty) || std::ranges::all_of(head, is_empty)) return std::nullopt;
  const double process_variance = traits.process_spread * traits.process_spread;
  const auto change = [&](auto logs, double fraction, Trim trim) {
    const Figures before = figures_of(base, logs, fraction);
    const Figures after = figures_of(head, logs, fraction);
    return alternated && before.values.size() == after.values.size()
               ? paired_change(before, after, process_variance)
               : unpaired_change(before, after, trim, process_variance);
  };
  const double fraction = alternated ? 0.5 : traits.stored_quantile;
  Changes changes{.candidate = change(log_times(&Run::candidate_ms), fraction, kTrimTimes),
                  .reference = change(log_times(&Run::reference_ms), fraction, kTrimTimes),
                  .lost_speedup = change(log_ratios, 0.5, kTrimRatios)};
  changes.lost_speedup.value = -changes.lost_speedup.value;
  return changes;
}

}  // namespace fusebench::gate
