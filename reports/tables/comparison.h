// The tables that compare candidates, like with like.
#pragma once

#include "reports/document.h"
#include "reports/shards.h"

namespace fusebench::tables {

// For each device, precision, pass, baseline and candidate: how many cases are ok and of each grade, their
// geometric mean speedup, and fast_p for each p. fast_p is the share of the cases that ran which are right
// and more than p times faster. Neither that nor the mean includes a case with a constant output. A group
// that would hold one case twice is split by report.
Section candidates_summary(const std::vector<Source>& sources, const std::vector<double>& fast_p);

// A row for each problem that has several candidates, and a column for each candidate.
Section side_by_side_section(const std::vector<CaseResult>& cases);

}  // namespace fusebench::tables
