// The blocking gate: fresh runs of two builds in turn, until every case is clear.
#pragma once

#include "reports/gate/gate.h"

namespace fusebench::gate {

inline constexpr int64_t kMinRounds = 3;
inline constexpr int64_t kConfirmingRounds = 3;
inline constexpr int64_t kDefaultMaxRounds = 60;

enum class Build : uint8_t { base, head };

struct Request {
  Build build = Build::base;
  std::vector<std::string> ids;  // empty: every case that the user chose
  bool check = false;
};

using Measure = std::function<Report(const Request&)>;

struct Alternation {
  Source base;  // with the runs of every round
  Source head;
  Decision decision;
};

// A case leaves once it passes. One that looks worse stays for kConfirmingRounds more, past `max_rounds` if
// need be.
Alternation alternate(const Measure& measure, Options options, int64_t max_rounds);

}  // namespace fusebench::gate
