// How far a case's times moved between two sets of runs. docs/gate.md gives the reasoning.
#pragma once

#include <optional>
#include <span>

#include "reports/result.h"

namespace fusebench::gate {

// What the gate assumes of a kind of device.
struct DeviceTraits {
  double stored_quantile;   // which of a run's samples stands for it against a stored report
  double process_spread;    // between fresh processes, until enough runs say otherwise
  double live_threshold;    // the default when both builds are measured now
  double stored_threshold;  // and against a stored report
};

const DeviceTraits& traits_of(std::string_view device);

// The logarithm of new time over old: above zero is worse.
struct Change {
  double value = 0;
  double standard_error = 0;
  int64_t degrees_of_freedom = 1;

  // The truth is further than this from `value`, in a given direction, with probability `tail`.
  [[nodiscard]] double margin(double tail) const;
};

struct Changes {
  Change candidate;
  Change reference;
  Change lost_speedup;
};

// Empty when either side has no samples. `alternated`: run i of each side was taken right beside the other's.
std::optional<Changes> measure_changes(std::span<const Run> base, std::span<const Run> head,
                                       const DeviceTraits& traits, bool alternated);

}  // namespace fusebench::gate
