// How often the gate errs, from recorded runs that are drawn again at random.
#pragma once

#include "reports/document.h"
#include "reports/gate/alternate.h"

namespace fusebench::gate {

struct Trial {
  int64_t gates = 0;
  int64_t cases = 0;       // in each gate; the recorded models repeat to fill it
  bool slow_down = false;  // one case of each gate, taking the models in turn
};

struct Tally {
  int64_t failed = 0;  // with slow_down, only gates that failed on the slowed case
  int64_t inconclusive = 0;
  double runs_per_case = 0;  // for each build, on average
};

// `recording` has the candidates "fused" and "slowed" for each model, as tools/record_gate.py writes them.
// Runs the real gate with its defaults. Deterministic.
Tally resample_gates(const Report& recording, const Trial& trial);

// The slowdown that the recording holds, and the tallies of a few trials.
Document error_rates(const std::string& name, const Report& recording);

}  // namespace fusebench::gate
