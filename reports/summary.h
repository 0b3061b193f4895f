// A case's summary figures, from its raw runs.
#pragma once

#include "reports/result.h"

namespace fusebench {

// Fills the derived members of `result`, or clears them when it is not ok or has no samples.
//
// A run's time is the median of its samples and its speedup the median of its pairs' ratios; a case's is the
// geometric mean over its runs. The interval spans the runs when there are several. With one run it spans
// only that run's samples, which is too narrow: processes differ by more than samples do.
void summarize(CaseResult& result);

// The speedup alone, bounded on each side with probability `tail`. Empty without samples.
std::optional<Speedup> estimate_speedup(const std::vector<Run>& runs, double tail);

}  // namespace fusebench
