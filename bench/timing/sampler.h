// Times a reference and a candidate in pairs whose order alternates (AB, BA, AB, ...), so that drift in
// clocks or load, and any gain from going first or second, fall on both alike.
#pragma once

#include <functional>
#include <vector>

#include "bench/protocol/options.h"
#include "bench/timing/device.h"

namespace fusebench::timing {

// Only the two calls are inside the timed region.
struct Contest {
  Call reference;
  Call candidate;
  std::function<void()> before_call = [] {};
  std::function<void(const Tensors&)> after_candidate = [](const Tensors&) {};
};

struct Measurement {
  Run run;
  std::vector<Finding> notes;
};

Measurement sample_pairs(Device& device, const Contest& contest, const Budget& budget);

}  // namespace fusebench::timing
