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

// The logarithm of each pair's speedup. A pair's ratio cancels drift, and its logarithm treats twice as fast
// and twice as slow alike.
std::vector<double> log_ratios(const Run& run);

}  // namespace fusebench
