// The verdict on one case: checks before timing, the arguments of the timed calls, and checks on those calls.
//
//   Checker checker(subject, settings);
//   if (checker.bytes_needed() > available) ...skip...
//   ...take a control: reference_answers(), and call_reference() between begin_control() and end_control()...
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
// layout, on ordinary values, passes through unchanged.
#pragma once

#include <cstdint>
#include <memory>

#include "bench/check/subject.h"
#include "bench/check/verdict_log.h"

namespace fusebench::check {

class Checker {
 public:
  // Allocates nothing. Throws std::invalid_argument for an unknown check.
  Checker(Subject subject, Settings settings);
  ~Checker();

  // The most memory that checking and timing will hold on the case's device, estimated from sizes alone.
  int64_t bytes_needed() const;

  // The flops and the elements of a C++ reference's graph, from one call.
  std::pair<double, double> recorded_work();

  // What probing has shown of the values that the reference takes. It does not touch the candidate.
  std::string domain();

  // A hash of what the reference gives on the same values each time. It does not touch the candidate.
  uint64_t reference_answers();

  // Between these, arguments(), vary() and call_reference() serve, and the candidate is not touched.
  void begin_control();
  void end_control();

  // The same with call_candidate(), whose results are not looked at. end_control() ends them too.
  void begin_unwatched_calls();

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

  // If `timed` was chosen, judges what observe() kept and checks the candidate once more. Releases
  // arguments().
  void end_timing();

  // Complete up to the latest step, even if that step threw.
  const Verdict& verdict() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace fusebench::check
