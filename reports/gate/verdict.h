// The gate's decision on one case.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "reports/gate/change.h"

namespace fusebench::gate {

enum class Verdict : uint8_t {
  unchanged,
  improved,
  added,
  above_floor,
  checked,  // right, with no baseline or floor to be held to
  skipped,
  inconclusive,
  incomparable,
  regressed,
  below_floor,
  failed,
  missing,
};

// The values are bench_gate's exit codes.
enum class Outcome : uint8_t { pass = 0, fail = 1, cannot_compare = 2, inconclusive = 3 };

std::string_view to_string(Verdict verdict);
Outcome outcome_of(Verdict verdict);

struct CaseVerdict {
  std::string id;
  Verdict verdict = Verdict::missing;
  std::string reason;  // one line
  std::optional<double> base_ms;
  std::optional<double> head_ms;
  std::optional<Changes> changes;
  std::optional<double>
      detectable;  // the smallest slowdown that these runs would likely have failed; 0.1 is 10%
  int64_t base_runs = 0;
  int64_t head_runs = 0;
};

struct Rule {
  double threshold = 0;  // the slowdown that fails; 0.05 is 5%
  int64_t cases = 1;     // in the whole gate, which share one allowance for false alarms
  std::optional<double> floor;
  bool has_baseline = true;
  bool alternated = false;  // the two sides' runs were taken in pairs
};

// Null stands for a case that a report lacks; at least one is not null.
CaseVerdict judge_case(const CaseResult* base, const CaseResult* head, const Rule& rule);

std::string format_change(double log_ratio);  // "+5.2%"

}  // namespace fusebench::gate
