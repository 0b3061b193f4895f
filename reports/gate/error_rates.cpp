#include "reports/gate/error_rates.h"

#include <fmt/core.h>

#include <algorithm>
#include <random>
#include <stdexcept>
#include <utility>

#include "reports/case_table.h"
#include "reports/text.h"

namespace fusebench::gate {
namespace {

struct Recorded {
  const CaseResult* plain;
  const CaseResult* slowed;
};

std::vector<Recorded> recorded_models(const Report& recording) {
  std::vector<Recorded> models;
  for (const CaseResult& plain : recording.cases) {
    for (const CaseResult& slowed : recording.cases) {
      const bool twins =
          plain.model == slowed.model && plain.candidate == "fused" && slowed.candidate == "slowed";
      if (twins && plain.runs.size() > 1 && plain.runs.size() == slowed.runs.size())
        models.push_back({&plain, &slowed});
    }
  }
  if (models.empty())
    throw std::runtime_error("a recording needs two or more rounds of both \"fused\" and \"slowed\"");
  return models;
}

// Stands in for two builds, with recorded runs that were neighbours, as the two of a pair are in the gate.
class Replay {
 public:
  Replay(const std::vector<Recorded>& models, int64_t cases, int64_t slowed_case, std::mt19937& random)
      : models_(models), pairs_(cases), slowed_case_(slowed_case), random_(random) {}

  // A case's id is its number.
  Report operator()(const Request& request) {
    Report report;
    for (int64_t i = 0; i < std::ssize(pairs_); ++i) {
      const std::string id = std::to_string(i);
      if (!request.ids.empty() && std::ranges::count(request.ids, id) == 0) continue;
      const Recorded& model = models_[i % models_.size()];
      const Run*& run = pairs_[i].at(request.build == Build::base ? 0 : 1);
      if (run == nullptr) pairs_[i] = i == slowed_case_ ? slowed_pair(model) : equal_pair(model);
      report.cases.push_back({.id = id,
                              .device = model.plain->device,
                              .status = Status::ok,
                              .runs = {*std::exchange(run, nullptr)}});
    }
    return report;
  }

 private:
  using Pair = std::array<const Run*, 2>;  // the base's run and the head's, each until it is asked for

  Pair slowed_pair(const Recorded& model) {
    const size_t round = random_() % model.plain->runs.size();
    return {&model.plain->runs[round], &model.slowed->runs[round]};
  }

  // The recording goes fused, slowed, slowed, fused: each round ends with what the next begins with.
  Pair equal_pair(const Recorded& model) {
    const size_t round = random_() % (model.plain->runs.size() - 1);
    const std::vector<Run>& runs = (round % 2 == 0 ? model.slowed : model.plain)->runs;
    const size_t first = random_() % 2;
    return {&runs[round + first], &runs[round + 1 - first]};
  }

  const std::vector<Recorded>& models_;
  std::vector<Pair> pairs_;
  int64_t slowed_case_;
  std::mt19937& random_;
};

Row trial_row(const Report& recording, const Trial& trial) {
  const Tally tally = resample_gates(recording, trial);
  return {{trial.slow_down ? "one case slowed" : "a build against itself", std::to_string(trial.cases),
           std::to_string(trial.gates), std::to_string(tally.failed), std::to_string(tally.inconclusive),
           std::to_string(trial.gates - tally.failed - tally.inconclusive),
           fmt::format("{:.1f}", tally.runs_per_case)}};
}

}  // namespace

Tally resample_gates(const Report& recording, const Trial& trial) {
  const std::vector<Recorded> models = recorded_models(recording);
  std::mt19937 random(1);
  Tally tally;
  for (int64_t gate = 0; gate < trial.gates; ++gate) {
    const int64_t slowed_case = trial.slow_down ? gate % trial.cases : -1;
    const Measure measure = Replay(models, trial.cases, slowed_case, random);
    bool failed = false;
    bool inconclusive = false;
    for (const CaseVerdict& result : alternate(measure, {}, kDefaultMaxRounds).decision.cases) {
      tally.runs_per_case +=
          static_cast<double>(result.head_runs) / static_cast<double>(trial.gates * trial.cases);
      if (trial.slow_down && result.id != std::to_string(slowed_case)) continue;
      failed = failed || result.verdict == Verdict::regressed;
      inconclusive = inconclusive || result.verdict == Verdict::inconclusive;
    }
    tally.failed += failed ? 1 : 0;
    tally.inconclusive += inconclusive && !failed ? 1 : 0;
  }
  return tally;
}

Document error_rates(const std::string& name, const Report& recording) {
  const std::vector<Recorded> models = recorded_models(recording);
  std::vector<std::string> slowdowns;
  size_t fewest_runs = models.front().plain->runs.size();
  for (const auto& [plain, slowed] : models) {
    fewest_runs = std::min(fewest_runs, plain->runs.size());
    if (const auto changes = measure_changes(plain->runs, slowed->runs, traits_of(plain->device), true)) {
      slowdowns.push_back(plain->model + " " + format_change(changes->lost_speedup.value));
    }
  }
  Section rates;
  rates.table.columns = {{"gate"},
                         {"cases", Align::right},
                         {"gates", Align::right},
                         {"failed", Align::right},
                         {"inconclusive", Align::right},
                         {"passed", Align::right},
                         {"runs a case", Align::right}};
  for (const Trial size :
       {Trial{.gates = 600, .cases = std::ssize(models)}, Trial{.gates = 100, .cases = 38}}) {
    for (const bool slow_down : {false, true}) {
      rates.table.rows.push_back(
          trial_row(recording, {.gates = size.gates, .cases = size.cases, .slow_down = slow_down}));
    }
  }
  return {
      {.title = name,
       .lines = {fmt::format(
           "{}. At least {} runs of each case. Cost of the extra work, measured against the reference: {}.",
           describe(recording.environment), fewest_runs, join(slowdowns, ", "))}},
      rates};
}

}  // namespace fusebench::gate
