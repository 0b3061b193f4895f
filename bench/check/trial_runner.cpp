#include "bench/check/trial_runner.h"

#include <c10/util/ScopeExit.h>
#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "bench/check/device/passes.h"
#include "bench/check/guards/switches.h"
#include "bench/check/inputs/upstream.h"
#include "bench/check/oracle/footprint.h"

namespace fusebench::check {
namespace {

// The candidate threw on a size or a layout that it need not take.
struct Refusal : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// It threw on unusual values at the timed size, which denies it only `robust`.
struct Raised : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Makes room for the candidate. The poison keeps it from inheriting the answer with the memory.
void drop_if_large(const Reference& reference, Tensors& expected) {
  for (size_t k = 0; k < expected.size(); ++k) {
    at::Tensor& result = expected[k];
    if (!result.defined() || !reference.result_is_batched(k) || reference.problem().comparisons.contains(k) ||
        static_cast<double>(result.nbytes()) <= kKeptReferenceBytes)
      continue;
    if (result.storage().use_count() == 1 && !reference.returns_alias()) poison(result);
    result.reset();
  }
}

}  // namespace

TrialRunner::TrialRunner(const Subject& subject, Problem problem, VerdictLog& log,
                         const std::string& known_domain)
    : log_(log), reference_(subject, std::move(problem), log.settings(), known_domain) {}

Trial TrialRunner::make_trial(CheckName check, std::string circumstance,
                              std::optional<Pattern> inputs) const {
  Recipe recipe{
      .seed = log_.seed_for(circumstance),
      .inputs = inputs,
      .parameter_seed = log_.seed_for("parameters"),
      .parameter_values = log_.wants("trained") ? ParameterValues::usual : ParameterValues::initial};
  return {.check = check,
          .circumstance = std::move(circumstance),
          .recipe = std::move(recipe),
          .grade = check.grade()};
}

Trial TrialRunner::make_timed_size_trial(CheckName check, std::string circumstance,
                                         std::optional<Pattern> inputs) const {
  Trial trial = make_trial(check, std::move(circumstance), inputs);
  trial.rows = reference_.rows();
  trial.sampled = true;
  return trial;
}

// Drawn ones change with their seed. Given ones have no other values than trained-looking ones.
void TrialRunner::change_parameters(Recipe& recipe) const {
  recipe.parameter_seed = mix(recipe.parameter_seed, recipe.seed);
  if (log_.wants("trained")) recipe.parameter_values = ParameterValues::trained;
}

Gradients TrialRunner::usual_gradients() const {
  return reference_.subject().backward && log_.wants("gradient") ? Gradients::away_from_kinks
                                                                 : Gradients::none;
}

// A power of two, so that a kernel that mishandles odd sizes is told so by `ragged` and not by every family.
int64_t TrialRunner::reduced_rows() const {
  const int64_t elements = reference_.subject().device.is_cuda() ? 1 << 26 : 1 << 18;
  const auto fitting = static_cast<uint64_t>(std::max<int64_t>(elements / reference_.row_elements(), 2));
  if (whole_batch_only_ || fitting >= static_cast<uint64_t>(reference_.rows())) return reference_.rows();
  return static_cast<int64_t>(std::bit_floor(fitting));
}

bool TrialRunner::has_room() const {
  const int64_t available = log_.settings().available_bytes;
  return available == 0 || estimate_bytes(reference_.subject(), reference_.problem(), true) <= available / 2;
}

const Forward& TrialRunner::candidate(int64_t rows) {
  Forward& forward = prepared_[rows];
  if (forward) return forward;
  const SwitchGuard guard(reference_.subject().tf32());
  return forward = reference_.subject().candidate.prepare(reference_.problem_with(rows));
}

Tensors TrialRunner::call_candidate_unguarded(const Tensors& values) {
  const Subject& subject = reference_.subject();
  const Forward& forward = candidate(reference_.rows_of(values));
  reseed(subject.device, log_.settings().seed);
  const SwitchGuard guard(subject.tf32());
  // Before the harness sets a switch of its own, which would be taken for the candidate's.
  const auto undo = c10::make_scope_exit([&] { subject.candidate.undo_changes(); });
  return invoke(forward, reference_.signature(), values, Updates::on_copies);
}

Tensors TrialRunner::call_candidate(const Trial& trial, const Tensors& values) {
  const c10::Device device = reference_.subject().device;
  finish_work(device);
  const AllocationWatch watch(device);
  Tensors results;
  try {
    results = call_candidate_unguarded(values);
  } catch (const std::exception& error) {
    const bool may_refuse = trial.may_refuse || reference_.rows_of(values) != reference_.rows();
    if (!may_refuse && (trial.grade == Grade::correct || dynamic_cast<const Uncheckable*>(&error) != nullptr))
      throw;
    finish_work(device);  // a fault on the device is no refusal
    if (may_refuse) throw Refusal(first_line(error));
    throw Raised(first_line(error));
  }
  finish_work(device);
  const std::optional<Overrun> overrun = watch.overrun();
  report("bounds", trial, overrun ? std::optional(out_of_bounds(*overrun)) : std::nullopt);
  return results;
}

void TrialRunner::add_upstream(const Trial& trial, Tensors& values) {
  const Tensors upstream = random_upstream(reference_, reference_.rows_of(values), trial.recipe.seed);
  if (trial.gradients == Gradients::away_from_kinks) {
    zero_near_kinks(reference_, values, upstream, trial.recipe.seed);
  } else {
    const Tensors outputs = call_candidate(trial, copies_of(values));
    const Tensors expected = reference_.run(values);
    if (!malformed(reference_, std::vector<Form>(expected.begin(), expected.end()), outputs)) {
      zero_where_inexact(reference_, values, outputs, upstream);
    }
  }
  for (const at::Tensor& gradient : upstream)
    values.push_back(gradient.defined() ? with_layout(gradient, trial.upstream_layout) : gradient);
}

Tensors TrialRunner::make_values(const Trial& trial, int64_t rows) {
  const Problem problem = reference_.problem_with(rows);
  Tensors values = source().make(problem, trial.recipe);
  if (trial.check == "edges" || (reference_.miniature().is_fussy() && trial.check != "own"))
    reference_.screen(values);
  if (trial.check == "edges") {
    Recipe without_edge = trial.recipe;
    without_edge.plant = nullptr;
    reference_.screen_edge(values, [&] { return source().make(problem, without_edge); });
  }
  if (trial.gradients != Gradients::none) add_upstream(trial, values);
  for (size_t i = 0; i < problem.arguments.size(); ++i) {
    if (problem.arguments[i].role == Role::input) values[i] = with_layout(values[i], trial.layout);
  }
  return values;
}

void TrialRunner::report(CheckName check, const Trial& trial, std::optional<Finding> finding) {
  if (log_.begin(check) && finding)
    log_.report(check, trial.check, trial.grade, trial.circumstance, std::move(*finding));
}

void TrialRunner::report(const Trial& trial, const Accuracy& accuracy) {
  if (!accuracy.passed() && reference_.is_random() && !draws_alike_ && trial.check != "timed") {
    throw Uncheckable(
        "the reference is random, and the candidate does not draw the same numbers from the same seed");
  }
  has_judged_ = has_judged_ || accuracy.judged_elements > 0 || !accuracy.passed();
  if (!accuracy.passed() && !first_inaccurate_ && trial.grade == Grade::correct && !trial.recipe.plant)
    first_inaccurate_ = trial;
  report(trial.check, trial, accuracy.output_finding);
  if (reference_.updates(Role::input))
    report(trial.check == "timed" ? trial.check : "updates", trial, accuracy.update_finding);
  if (accuracy.buffer_finding) report("buffers", trial, accuracy.buffer_finding);
  if (trial.gradients != Gradients::none) report("gradient", trial, accuracy.gradient_finding);
  if (accuracy.ill_conditioned_elements > 0 && !log_.has_note("conditioning")) {
    log_.note("conditioning", fmt::format("{}, rounding moves {} elements by as much as their size, so they "
                                          "are left out, as are such elements in later trials",
                                          trial.circumstance, accuracy.ill_conditioned_elements));
  }
}

Conditions TrialRunner::conditions_of(const Trial& trial) const {
  bool has_own_nan = false;
  for (size_t i = 0; i < reference_.signature().arguments(); ++i)
    has_own_nan = has_own_nan || std::isnan(source().domain(i).seen.low);
  return {.bands = std::max<int64_t>(std::ssize(trial.recipe.bands), 1),
          .has_non_finite = trial.has_non_finite || has_own_nan,
          .is_ordinary = trial.check == "own" || trial.check == "signed" || trial.check == "trained",
          .magnification = trial.magnification,
          .seed = trial.recipe.seed};
}

void TrialRunner::note_strides(const std::vector<Form>& forms, const Tensors& results) {
  for (size_t k = 0; k < reference_.outputs().size(); ++k) {
    if (!strides_differ(forms[k], results[k])) continue;
    log_.note("strides",
              fmt::format("{} has strides {}, the reference's {}", reference_.result_name(k),
                          c10::str(results[k].strides()), c10::str(at::IntArrayRef(forms[k].strides))));
  }
}

void TrialRunner::check_gradients_exist(const Trial& trial, const Tensors& expected,
                                        const std::vector<Form>& forms, Tensors& results) {
  for (size_t k = reference_.outputs().size(); k < results.size(); ++k) {
    if (results[k].defined()) {
      results[k] = results[k].to_dense();
    } else if (forms[k].defined && (!expected[k].defined() || expected[k].ne(0).any().item<bool>())) {
      const bool is_input =
          reference_.problem().arguments[k - reference_.outputs().size()].role == Role::input;
      const char* advice = is_input ? "; if that input is a table, declare it \"fixed\"" : "";
      report("gradient", trial,
             Finding{.message = reference_.result_name(k) + " is missing" + advice,
                     .expected = "a gradient",
                     .got = "none"});
    }
  }
}

void TrialRunner::check_unchanged(const Trial& trial, Tensors& values, const std::vector<uint64_t>& before,
                                  const std::function<Tensors()>& pristine) {
  log_.begin("mutation");
  const std::vector<uint64_t> after = fingerprints(values);
  const auto i =
      static_cast<size_t>(std::mismatch(before.begin(), before.end(), after.begin()).first - before.begin());
  if (i == values.size()) return;
  const at::Tensor culprit = values[i];
  values.clear();
  values = pristine();
  const auto& arguments = reference_.problem().arguments;
  const std::string name = i < arguments.size() ? arguments[i].name : "the upstream gradient";
  report("mutation", trial, changed("the call changes " + name, values[i], culprit));
}

std::optional<TrialResult> TrialRunner::examine(const Trial& trial, Tensors& values,
                                                const std::function<Tensors()>& pristine) {
  const bool is_timed_call = !trial.may_refuse && reference_.rows_of(values) == reference_.rows();
  Tensors expected = reference_.run(values);
  const auto generators = [&] {
    return reference_.is_random() ? hash_of(generator_states(reference_.subject().device)) : 0;
  };
  const uint64_t after_reference = generators();
  const std::vector<Form> forms(expected.begin(), expected.end());
  drop_if_large(reference_, expected);

  const std::vector<uint64_t> before = fingerprints(values);
  Tensors results = call_candidate(trial, values);
  draws_alike_ = draws_alike_ || generators() == after_reference;
  const std::optional<Finding> ill_formed = malformed(reference_, forms, results);
  report("output", trial, ill_formed);
  if (ill_formed) return std::nullopt;
  if (is_timed_call) note_strides(forms, results);
  check_gradients_exist(trial, expected, forms, results);
  report("alias", trial, aliased(reference_, values, results));
  check_unchanged(trial, values, before, pristine);

  Accuracy accuracy = judge_accuracy(
      reference_, {values, expected, results, conditions_of(trial), trial.gradients == Gradients::at_ties,
                   trial.sampled && trial.gradients == Gradients::none});
  // The poison is a NaN, so a call that passed has left none where it matters.
  report("unwritten", trial, accuracy.passed() ? std::nullopt : unwritten(reference_, results));
  return TrialResult{std::move(results), std::move(accuracy)};
}

std::optional<Accuracy> TrialRunner::run_on(Trial trial, int64_t rows) {
  if (rows != reference_.rows()) trial.grade = Grade::robust;
  std::optional<TrialResult> result;
  try {
    Tensors values = make_values(trial, rows);
    result = examine(trial, values, [&] { return make_values(trial, rows); });
  } catch (const Raised& error) {
    report(trial.check, trial, Finding{.message = std::string("the candidate raises: ") + error.what()});
  } catch (const ReferenceFailure& error) {
    if (!device_works(reference_.subject().device)) {
      throw Uncheckable(fmt::format("{}, {}; declare the range of the inputs that it takes",
                                    trial.circumstance, error.what()));
    }
    // A lack of memory says nothing of the domain, and no grade may rest on a trial that it prevented.
    const std::string_view reason = error.what();
    const bool lacks_memory =
        reason.find("out of memory") != reason.npos || reason.find("alloc") != reason.npos;
    if (lacks_memory || trial.check == "own" || trial.check == "declared")
      throw Uncheckable(fmt::format("{}, {}", trial.circumstance, error.what()));
    log_.note(trial.check.text(), fmt::format("not checked {}: {}", trial.circumstance, error.what()));
  }
  if (!result) return std::nullopt;
  report(trial, result->accuracy);
  return result->accuracy;
}

void TrialRunner::run_at_both_sizes(Trial trial) {
  run(trial);
  if (reduced_rows() == reference_.rows() || (trial.layout != Layout::own && !has_room())) return;
  trial.circumstance += " at the timed size";
  trial.rows = reference_.rows();
  trial.gradients = Gradients::none;
  trial.sampled = true;
  run(trial);
}

void TrialRunner::run_in_place(const Trial& trial, Tensors arguments) {
  for (const Role role : {Role::input, Role::parameter})
    source().refill(arguments, reference_.problem(), trial.recipe, role);
  if (trial.gradients != Gradients::none) add_upstream(trial, arguments);
  const auto result = examine(trial, arguments, [&] { return make_values(trial, reference_.rows()); });
  if (result) report(trial, result->accuracy);
}

void TrialRunner::on_reduced_batch(const std::function<void(int64_t rows)>& steps) {
  try {
    steps(reduced_rows());
  } catch (const Refusal& refusal) {
    log_.note("ragged",
              fmt::format("the candidate refuses a batch of {}: {}", reduced_rows(), refusal.what()));
    whole_batch_only_ = true;
    steps(reference_.rows());
  }
}

void TrialRunner::on_largest_batch(const std::function<void(int64_t rows)>& steps) {
  has_room() ? steps(reference_.rows()) : on_reduced_batch(steps);
}

std::optional<Accuracy> TrialRunner::run(const Trial& trial) {
  if (log_.has_finding(trial.check, trial.grade)) return std::nullopt;
  if (trial.may_refuse) {
    try {
      return run_on(trial, trial.rows > 0 ? trial.rows : reduced_rows());
    } catch (const Refusal& refusal) {
      log_.note(trial.check.text(),
                fmt::format("the candidate refuses to run {}: {}", trial.circumstance, refusal.what()));
      return std::nullopt;
    }
  }
  if (trial.rows > 0) return run_on(trial, trial.rows);
  std::optional<Accuracy> accuracy;
  on_reduced_batch([&](int64_t rows) { accuracy = run_on(trial, rows); });
  return accuracy;
}

}  // namespace fusebench::check
