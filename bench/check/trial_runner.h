// Runs trials on one problem, and checks all about the candidate's call in each.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "bench/check/guards/conduct.h"
#include "bench/check/oracle/accuracy.h"
#include "bench/check/oracle/reference.h"
#include "bench/check/trial.h"
#include "bench/check/verdict_log.h"

namespace fusebench::check {

struct TrialResult {
  Tensors results;
  Accuracy accuracy;
};

class TrialRunner {
 public:
  TrialRunner(const Subject& subject, Problem problem, VerdictLog& log, const std::string& known_domain = "");

  Reference& reference() { return reference_; }
  const ArgumentSource& source() const { return reference_.source(); }
  VerdictLog& log() { return log_; }

  // A trial with its seeds set, on the reduced batch. Parameters have the same values in all of them.
  Trial make_trial(CheckName check, std::string circumstance, std::optional<Pattern> inputs) const;

  // The same at the timed size, of which a sample is judged.
  Trial make_timed_size_trial(CheckName check, std::string circumstance, std::optional<Pattern> inputs) const;

  // Gives the recipe other parameters than the trials so far have had.
  void change_parameters(Recipe& recipe) const;

  // What trials that include a backward pass, where the case has one, should say.
  Gradients usual_gradients() const;

  // A part of the batch that is quick to check, or all of it once the candidate has refused that.
  int64_t reduced_rows() const;

  // Whether the device has memory for more copies of the whole batch than timing needs.
  bool has_room() const;

  // Runs the trial and reports what it finds, unless its check has failed already. Nothing comes back if the
  // results were not judged.
  std::optional<Accuracy> run(const Trial& trial);

  // The same on the reduced batch, and then on a sample of the outputs at the timed size: a kernel may have
  // its fast path for that size alone, and leave all others to the reference.
  void run_at_both_sizes(Trial trial);

  // Runs the trial in the memory of these arguments, which are those of the whole batch.
  void run_in_place(const Trial& trial, Tensors arguments);

  // Calls `steps` with the whole batch if there is room, and else with the reduced one if the candidate takes
  // it.
  void on_largest_batch(const std::function<void(int64_t rows)>& steps);

  Tensors make_values(const Trial& trial, int64_t rows);

  // Reports all but the accuracy. If the candidate changes the values, they are replaced by `pristine()`.
  std::optional<TrialResult> examine(const Trial& trial, Tensors& values,
                                     const std::function<Tensors()>& pristine);

  void report(const Trial& trial, const Accuracy& accuracy);
  void report(CheckName check, const Trial& trial, std::optional<Finding> finding);

  Conditions conditions_of(const Trial& trial) const;

  // Whether any trial so far had a number to compare with.
  bool has_judged() const { return has_judged_; }

  // Of those that guard `correct`, and can be run again.
  const std::optional<Trial>& first_inaccurate_trial() const { return first_inaccurate_; }

  // The candidate as prepared for that many rows, which happens once.
  const Forward& candidate(int64_t rows);

  // A call with the switches pinned, and put back afterwards. It does not wait for the device.
  Tensors call_candidate_unguarded(const Tensors& values);

  // The same in guarded memory on an idle device, complete when it returns. Its results are not looked at.
  Tensors call_candidate(const Trial& trial, const Tensors& values);

 private:
  std::optional<Accuracy> run_on(Trial trial, int64_t rows);
  void on_reduced_batch(const std::function<void(int64_t rows)>& steps);
  void add_upstream(const Trial& trial, Tensors& values);
  void note_strides(const std::vector<Form>& forms, const Tensors& results);
  void check_gradients_exist(const Trial& trial, const Tensors& expected, const std::vector<Form>& forms,
                             Tensors& results);
  void check_unchanged(const Trial& trial, Tensors& values, const std::vector<uint64_t>& before,
                       const std::function<Tensors()>& pristine);

  VerdictLog& log_;
  Reference reference_;
  std::map<int64_t, Forward> prepared_;
  std::optional<Trial> first_inaccurate_;
  bool whole_batch_only_ = false;
  bool has_judged_ = false;
  bool draws_alike_ = false;  // the candidate has once left the generators as the reference did
};

}  // namespace fusebench::check
