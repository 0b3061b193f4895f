// Which checks were chosen, and what they have found.
#pragma once

#include <string>
#include <string_view>

#include "bench/check/checker.h"

namespace fusebench::check {

class Logbook {
 public:
  // Throws std::invalid_argument for an unknown check.
  explicit Logbook(Options options);

  const Options& options() const { return options_; }
  bool wants(std::string_view check) const;

  // Whether the check was chosen. If so, it is recorded as having run.
  bool begin(std::string_view check);

  // Keeps the first finding of each chosen check.
  void report(std::string_view check, std::string_view family, std::string_view circumstance,
              Finding finding);
  bool has_finding(std::string_view check) const;

  void note(std::string_view check, std::string message);

  // Depends on the case's seed and the label alone, so that a check replays without the others.
  uint64_t seed_for(std::string_view label) const;

  Verdict& verdict() { return verdict_; }

 private:
  Options options_;
  Verdict verdict_;
};

}  // namespace fusebench::check
