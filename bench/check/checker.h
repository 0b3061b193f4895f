// The verdict on one case: checks before timing, the arguments of the timed calls, and checks on those calls.
//
//   Checker checker(subject, options);
//   if (checker.bytes_needed() > available) ...skip...
//   checker.check();
//   if (checker.verdict().findings.empty()) {
//     checker.begin_timing();
//     for each pair of samples:
//       checker.vary(); time checker.call_reference();
//       checker.vary(); time outputs = checker.call_candidate(); checker.observe(outputs);
//     checker.end_timing();
//   }
//
// Whatever the reference throws becomes Uncheckable. What the candidate throws on the case's own sizes and
// layout passes through unchanged.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "bench/models/model.h"
#include "reports/result.h"

namespace fusebench::check {

// The reference gives nothing to judge a candidate by, for the reason in what(). The case is skipped.
struct Uncheckable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Subject {
  Model model;
  Candidate candidate;
  Problem problem;
  c10::Device device = c10::kCPU;
  Precision precision = Precision::fp32;
  bool backward = false;
};

struct Options {
  uint64_t seed = 0;
  std::vector<std::string> checks;  // from names.h; empty means all
  int64_t available_bytes = 0;      // if given, a reference that proves to need more is Uncheckable
  // If given, it is told what is checked next, such as "other layouts": a crash leaves no other trace of
  // that.
  std::function<void(const std::string&)> on_step;
};

struct Verdict {
  // Any makes the case wrong. --checks=CHECK,FAMILY with the same seed replays one.
  std::vector<Finding> findings;
  std::vector<Finding> notes;          // a refused layout, other strides, inputs that tell nothing apart
  std::vector<std::string> checks;     // those that ran
  std::optional<Sides<double>> error;  // relative L2, against the oracle
};

class Checker {
 public:
  // Allocates nothing. Throws std::invalid_argument for an unknown check.
  Checker(Subject subject, Options options);
  ~Checker();

  // The most memory that checking and timing will hold on the case's device, estimated from sizes alone.
  int64_t bytes_needed() const;

  // Runs the chosen checks that come before timing.
  void check();

  // Makes the arguments that both sides are timed on. check() need not have run.
  void begin_timing();
  const Tensors& arguments() const;

  // One call on arguments(), at the precision that vary() pinned. They never synchronise.
  // For a backward case they run forward and backward, and return the outputs followed by the gradients.
  Tensors call_reference();
  Tensors call_candidate();

  // Gives the inputs new values at the same addresses, on the current stream, and undoes what a call did to
  // libtorch's switches. Call it between the two sides too, or the buffer that the reference freed holds the
  // answer for the candidate.
  void vary();

  // Keeps a part of what a timed call of the candidate returned, and of its arguments, for end_timing() to
  // judge. Call it after each timed call and before the next vary(). It is cheap and never synchronises.
  void observe(const Tensors& outputs);

  // Judges what observe() kept, checks the candidate once more, and releases arguments().
  void end_timing();

  // Complete up to the latest step, even if that step threw.
  const Verdict& verdict() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace fusebench::check
