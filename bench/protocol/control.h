// What the reference did before the candidate was loaded, and whether it still does.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "reports/result.h"

namespace fusebench {

struct Control {
  uint64_t answers = 0;  // a hash; 0 if two calls gave different bits, as atomic additions may
  double ms = 0;         // 0 if nothing is timed
  double sm_clock_mhz = 0;
  std::string domain;  // the values that it takes, for other candidates of the problem
};

std::string to_json(const Control& control);
Control parse_control(const std::string& text);

// What one fresh process saw.
struct ControlledRun {
  Control before;
  uint64_t answers_after = 0;
  std::optional<Run> timed;
};

bool answers_changed(const ControlledRun& run);

// How the reference was disturbed, if it was in every one of these runs. Its time is held against the slowest
// of their controls, so that noise which one of them met explains as much in the others.
std::optional<std::string> disturbance(const std::vector<ControlledRun>& runs);

}  // namespace fusebench
