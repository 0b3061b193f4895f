// The checks on values that any user sends, all at the timed size.
#include "bench/check/checks/ordinary.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "bench/check/checks/losses.h"
#include "bench/check/checks/weak_inputs.h"

namespace fusebench::check {
namespace {

// The first of these trials to give an error gives the verdict its own.
void run_in_full(TrialRunner& runner, Trial trial) {
  trial.sampled = false;
  trial.gradients = runner.usual_gradients();
  const std::optional<Accuracy> accuracy = runner.run(trial);
  auto& error = runner.log().verdict().error;
  if (!accuracy || !accuracy->error || error) return;
  error = accuracy->error;
  if (error->reference > 0.1 && runner.reference().is_random())
    throw Uncheckable("there is no oracle: the reference is random, and draws other numbers in float64");
  if (error->reference > 0.1) {
    runner.log().note(
        "own", fmt::format("the reference itself is off by {:.2g} of the oracle, so accuracy says little",
                           error->reference));
  } else if (accuracy->passed() && error->candidate > 3 * error->reference &&
             runner.reference().arithmetic() != Arithmetic::fp64) {
    runner.log().note(
        "accuracy",
        fmt::format("the error, {:.2g}, is within the budget but over 3 times the reference's, {:.2g}",
                    error->candidate, error->reference));
  }
}

Trial trained_trial(TrialRunner& runner, std::string circumstance) {
  Trial trial = runner.make_timed_size_trial("trained", std::move(circumstance), kSignedInputs);
  trial.recipe.parameter_values = ParameterValues::trained;
  return trial;
}

// Trains one parameter at a time, for the finding's sake.
std::string first_ignored_parameter(TrialRunner& runner, Trial trial) {
  constexpr size_t kMostTried = 12;
  const std::vector<size_t> parameters = runner.source().varied_parameters();
  for (size_t tried = 0; tried < std::min(parameters.size(), kMostTried); ++tried) {
    trial.recipe.only_trained = parameters[tried];
    const auto make_values = [&] { return runner.make_values(trial, trial.rows); };
    Tensors values = make_values();
    const auto result = runner.examine(trial, values, make_values);
    if (result && !result->accuracy.passed())
      return runner.reference().problem().arguments[parameters[tried]].name;
  }
  return "a parameter";
}

// The problem with these tensors as its only inputs.
Problem with_inputs(const Problem& usual, const NamedTrial& named) {
  Problem problem{.sizes = usual.sizes,
                  .arguments = usual.arguments,
                  .flops = usual.flops,
                  .comparisons = usual.comparisons};
  const auto inputs =
      static_cast<size_t>(std::ranges::count(problem.arguments, Role::input, &TensorSpec::role));
  if (named.inputs.size() != inputs) {
    throw Uncheckable(fmt::format("the trial '{}' has {} tensors, but the problem has {} inputs", named.name,
                                  named.inputs.size(), inputs));
  }
  auto given = named.inputs.begin();
  for (TensorSpec& spec : problem.arguments) {
    if (spec.role == Role::input) spec.value = *given++;
  }
  return problem;
}

}  // namespace

void run_signed_at_timed_size(TrialRunner& runner) {
  run_in_full(runner, runner.make_timed_size_trial("signed", "on signed inputs", kSignedInputs));
}

void check_own(TrialRunner& runner) {
  Trial own = runner.make_timed_size_trial("own", "on the model's own inputs", std::nullopt);
  own.recipe.as_given = true;
  own.recipe.parameter_values = ParameterValues::initial;
  run_in_full(runner, own);
  note_weak_inputs(runner, own);
}

void check_signed(TrialRunner& runner) {
  run_signed_at_timed_size(runner);
  if (runner.reference().is_pointwise() || runner.source().inputs_of(Domain::real).empty()) return;
  // A maximum that starts from zero is right as long as a greater value comes along.
  runner.run(runner.make_timed_size_trial("signed", "on negative inputs down to -4",
                                          Pattern{.scale = -2, .offset = -2}));
  run_trial_for_a_loss(runner);
}

void check_scaled(TrialRunner& runner) {
  std::vector exponents{5, -5};
  // At 2^5 a softmax saturates, and in 16 bits little is left of its gradient to judge.
  if (runner.reference().subject().backward && runner.reference().miniature().weighs_by_softmax())
    exponents.push_back(3);
  for (const int exponent : exponents) {
    Trial trial = runner.make_timed_size_trial(
        "scaled", fmt::format("on the model's own inputs, of either sign, times 2^{}", exponent),
        std::nullopt);
    trial.recipe.flips_signs = true;
    trial.magnification = std::ldexp(1, exponent);
    trial.recipe.bands = {trial.magnification};
    if (runner.reduced_rows() == trial.rows) trial.gradients = runner.usual_gradients();
    runner.run(trial);
  }
}

void check_trained(TrialRunner& runner) {
  Trial trial = trained_trial(runner, "with trained-looking parameters");
  trial.gradients = runner.usual_gradients();
  runner.run(trial);
}

void check_declared(TrialRunner& runner) {
  const Problem& usual = runner.reference().problem();
  for (const NamedTrial& named : usual.trials) {
    const Problem problem = with_inputs(usual, named);
    const std::string circumstance = fmt::format("in the problem's trial '{}'", named.name);
    std::optional<TrialRunner> its_own;
    try {
      its_own.emplace(runner.reference().subject(), problem, runner.log());
    } catch (const Uncheckable& error) {
      throw Uncheckable(fmt::format("{}, {}", circumstance, error.what()));
    }
    Trial trial = its_own->make_timed_size_trial("declared", circumstance, std::nullopt);
    trial.recipe.as_given = true;
    trial.sampled = false;
    trial.gradients = runner.usual_gradients();
    trial.may_refuse =
        !std::ranges::equal(problem.arguments, usual.arguments, {}, &TensorSpec::shape, &TensorSpec::shape);
    if (trial.may_refuse) trial.grade = Grade::robust;
    its_own->run(trial);
  }
}

void check_updates(TrialRunner& runner) {
  runner.run(
      runner.make_timed_size_trial("updates", "on another draw of the model's own inputs", std::nullopt));
}

void check_buffers(TrialRunner& runner) {
  runner.run(runner.make_timed_size_trial("buffers", "after one call", kSignedInputs));
}

bool fails_to_follow_parameters(TrialRunner& runner) {
  VerdictLog& log = runner.log();
  const Problem& problem = runner.reference().problem();
  const auto is_given = [&](size_t i) { return problem.arguments[i].value.defined(); };
  if (std::ranges::none_of(runner.source().varied_parameters(), is_given)) return false;
  if (!log.wants("cached") && !log.wants("trained")) return false;

  const Trial first = trained_trial(runner, "on the first call, with trained-looking parameters");
  Trial second = first;
  second.check = "cached";
  second.circumstance = "after the parameters got new values at the same addresses";
  second.recipe.parameter_values = ParameterValues::initial;
  try {
    Tensors values = runner.make_values(first, first.rows);
    std::optional<TrialResult> trained =
        runner.examine(first, values, [&] { return runner.make_values(first, first.rows); });
    if (!trained) return true;
    trained->results.clear();
    runner.source().refill(values, problem, second.recipe, Role::parameter);
    const auto initial =
        runner.examine(second, values, [&] { return runner.make_values(second, second.rows); });
    if (!initial) return true;
    if (trained->accuracy.passed() == initial->accuracy.passed()) return false;
    if (trained->accuracy.passed()) {
      runner.report(second, initial->accuracy);
      return log.has_finding("cached");
    }
    values.clear();
    const std::string cause = fmt::format(
        "the candidate is right with the initial parameters only: it ignores or misuses {}, or works from "
        "its own copy",
        first_ignored_parameter(runner, first));
    if (!log.wants("trained")) {
      log.note("cached", cause + ", whose making is not timed");
      return false;
    }
    const Accuracy& accuracy = trained->accuracy;
    Finding finding = accuracy.output_finding ? *accuracy.output_finding : accuracy.update_finding.value();
    finding.message += "; " + cause;
    runner.report("trained", first, finding);
    return true;
  } catch (const ReferenceFailure& error) {
    log.note("trained", std::string("not checked with other parameters: ") + error.what());
    return false;
  }
}

}  // namespace fusebench::check
