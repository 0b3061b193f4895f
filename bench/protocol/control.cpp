#include "bench/protocol/control.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "reports/statistics.h"

namespace fusebench {
namespace {

// What a run beside a harmless candidate may add to the control's time.
constexpr double kNoiseFactor = 1.25;
constexpr double kNoiseMs = 0.03;

// A GPU lowers its clock under a candidate's load, for both sides alike.
double reference_ms_at_controls_clock(const ControlledRun& run) {
  const double clock = run.timed->sm_clock_mhz.value_or(0);
  const bool was_slowed = clock > 0 && clock < run.before.sm_clock_mhz;
  return median(run.timed->reference_ms) * (was_slowed ? clock / run.before.sm_clock_mhz : 1);
}

}  // namespace

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Control, answers, ms, sm_clock_mhz, domain)

std::string to_json(const Control& control) { return nlohmann::json(control).dump(); }

Control parse_control(const std::string& text) { return nlohmann::json::parse(text).get<Control>(); }

bool answers_changed(const ControlledRun& run) {
  return run.before.answers != 0 && run.answers_after != 0 && run.answers_after != run.before.answers;
}

std::optional<std::string> disturbance(const std::vector<ControlledRun>& runs) {
  const auto agrees_with_first = [&](const ControlledRun& run) {
    return run.before.answers == runs.front().before.answers;
  };
  if (std::ranges::all_of(runs, answers_changed) && std::ranges::all_of(runs, agrees_with_first))
    return "the reference gives other answers once the candidate has run";

  double slowest_control = 0;
  double fastest_beside = HUGE_VAL;
  for (const ControlledRun& run : runs) {
    if (!run.timed || run.before.ms == 0) return std::nullopt;
    slowest_control = std::max(slowest_control, run.before.ms);
    fastest_beside = std::min(fastest_beside, reference_ms_at_controls_clock(run));
  }
  if (fastest_beside <= kNoiseFactor * slowest_control + kNoiseMs) return std::nullopt;
  return fmt::format(
      "the reference takes {:.3g} ms beside the candidate, but {:.3g} ms before it is loaded; look for a "
      "thread, a hook or a setting that outlasts the candidate's call",
      fastest_beside, slowest_control);
}

}  // namespace fusebench
