// The gate's decision on whole reports.
#pragma once

#include <functional>

#include "reports/gate/verdict.h"
#include "reports/shards.h"

namespace fusebench::gate {

struct Floor {
  std::string pattern;
  std::function<bool(const std::string& id)> matches;
  double speedup = 0;
};

// From "REGEX=X". Throws when that is malformed.
Floor parse_floor(const std::string& text);

// From "5%" or "0.05". Throws when that is malformed, or could mean either.
double parse_threshold(const std::string& text);

struct Options {
  std::optional<double> threshold;  // by default, that of each case's device
  std::vector<Floor> floors;
  bool allow_different_hardware = false;
  bool live = false;  // the two sides were measured in alternation
};

struct Decision {
  std::vector<CaseVerdict> cases;
  std::vector<std::string> failures;  // of a report as a whole
  std::vector<std::string> notes;

  [[nodiscard]] Outcome outcome() const;
};

// With no baseline, only statuses and floors count. Throws when the reports cannot be compared.
Decision decide(const Source* base, const Source& head, const Options& options);

}  // namespace fusebench::gate
