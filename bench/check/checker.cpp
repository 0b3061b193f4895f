#include "bench/check/checker.h"

#include <algorithm>

#include "bench/check/checks/baseline.h"
#include "bench/check/checks/ordinary.h"
#include "bench/check/checks/smallest.h"
#include "bench/check/checks/timed_record.h"
#include "bench/check/device/dtypes.h"
#include "bench/check/oracle/footprint.h"
#include "kernels/graph/record.h"

namespace fusebench::check {
namespace {

void require_gradients(const Reference& reference) {
  const auto has_gradient = [](const Reference::Output& output) {
    return is_real(output.dtype) && !output.argument;
  };
  if (std::ranges::count(reference.signature().differentiable, true) == 0 ||
      std::ranges::none_of(reference.outputs(), has_gradient)) {
    throw Uncheckable("the reference has no gradient: it needs a floating argument and a floating output");
  }
}

bool has_edge_values(const ArgumentSource& source) {
  const auto has_some = [&](Domain::Kind kind) { return !source.inputs_of(kind).empty(); };
  return has_some(Domain::mask) || has_some(Domain::index) || has_some(Domain::distribution) ||
         std::ranges::any_of(source.inputs_of(Domain::real),
                             [&](size_t i) { return source.domain(i).is_bounded(); });
}

bool has_what_it_needs(const Check& check, const Reference& reference) {
  switch (check.needs) {
    case Needs::nothing:
      return true;
    case Needs::real_inputs:
      return !reference.source().inputs_of(Domain::real).empty();
    case Needs::parameters:
      return !reference.source().varied_parameters().empty();
    case Needs::own_trials:
      return !reference.problem().trials.empty();
    case Needs::updated_inputs:
      return reference.updates(Role::input);
    case Needs::updated_buffers:
      return reference.updates(Role::parameter);
    case Needs::edge_values:
      return has_edge_values(reference.source());
    case Needs::backward:
      return reference.subject().backward;
    case Needs::cuda:
      return reference.subject().device.is_cuda();
    case Needs::timing:
      return false;  // it comes later, and can only lower the grade
  }
  return true;
}

// The problem's own inputs may not bring out a fault of conduct, nor give an error to report.
bool needs_a_signed_trial(VerdictLog& log) {
  const auto watchers = std::to_array<CheckName>({"unwritten", "bounds", "mutation", "alias", "gradient"});
  return !log.verdict().error ||
         std::ranges::any_of(watchers, [&](CheckName name) { return log.wants(name); });
}

bool has_other_dtypes(const Subject& subject) {
  return subject.keeps_dtypes && std::ranges::any_of(subject.problem.arguments, [&](const TensorSpec& spec) {
           return is_real(spec.value) && spec.value.scalar_type() != dtype_of(subject.precision);
         });
}

}  // namespace

struct Checker::State {
  Subject subject;
  VerdictLog log;
  std::optional<TrialRunner> probed;
  Forward prepared_rival;
  std::optional<TimedCalls> calls;
  std::optional<TimedRecord> record;
  const Forward* candidate = nullptr;  // no copy: it may keep state, and must be the one that is checked

  void announce(std::string_view step, Grade grade = Grade::correct) const {
    if (log.settings().on_step) log.settings().on_step(std::string(step), grade);
  }

  void probe() {
    try {
      probed.emplace(subject, subject.problem, log, log.settings().known_domain);
    } catch (const ReferenceFailure& error) {
      // Such as inputs from NumPy beside a model in float32, which other harnesses cast.
      if (!has_other_dtypes(subject)) throw;
      subject.keeps_dtypes = false;
      probed.emplace(subject, subject.problem, log, log.settings().known_domain);
      log.note("dtype",
               std::string("the problem was cast to one dtype, because with its own ") + error.what());
    }
  }

  TrialRunner& runner() {
    if (!probed) {
      announce("the reference");
      probe();
      log.verdict().arithmetic = probed->reference().arithmetic();
      if (subject.backward) require_gradients(probed->reference());
    }
    return *probed;
  }

  // What the candidate is timed against.
  const Forward& rival() {
    if (prepared_rival) return prepared_rival;
    if (!subject.baseline) return prepared_rival = subject.model.reference(runner().reference().problem());
    announce("the baseline");
    return prepared_rival = checked_baseline(runner());
  }
};

Checker::Checker(Subject subject, Settings settings)
    : state_(new State{.subject = std::move(subject), .log = VerdictLog(std::move(settings))}) {}

Checker::~Checker() = default;

int64_t Checker::bytes_needed() const {
  const Subject& subject = state_->subject;
  return estimate_bytes(subject, subject.problem,
                        !possible_batch_axes(subject.model, subject.problem).empty());
}

std::pair<double, double> Checker::recorded_work() {
  TrialRunner& runner = state_->runner();
  const Problem& problem = runner.reference().problem();
  const graph::Recording recording = graph::record(state_->subject.model.reference(problem),
                                                   runner.source().make(problem, {.as_given = true}));
  const graph::Work work = work_of(recording.graph);
  return {work.flops, work.elements};
}

std::string Checker::domain() {
  const Reference& reference = state_->runner().reference();
  return reference.miniature().domain_text(reference.source());
}

uint64_t Checker::reference_answers() {
  TrialRunner& runner = state_->runner();
  Reference& reference = runner.reference();
  state_->log.begin("control");
  const Trial trial = runner.make_trial("control", "for the control", kSignedInputs);
  Tensors answers = reference.run(runner.source().make(reference.problem(), trial.recipe));
  const uint64_t hash = hash_of(answers);
  // Or a candidate could inherit them with the memory.
  for (const at::Tensor& answer : answers) {
    if (answer.storage().use_count() == 1 && answer.use_count() == 1) poison(answer);
  }
  return hash;
}

void Checker::check() {
  TrialRunner& runner = state_->runner();
  VerdictLog& log = state_->log;
  state_->announce("the first call");
  if (fails_to_follow_parameters(runner)) return;
  for (const Check& check : kChecks) {
    const bool applies = has_what_it_needs(check, runner.reference());
    if (applies && check.run != nullptr && log.wants(check)) {
      state_->announce(check.name, check.grade);
      check.run(runner);
    } else if (check.name == "signed" && needs_a_signed_trial(log)) {
      run_signed_at_timed_size(runner);
    }
    if (log.has_finding("output", check.grade)) return;
    if (check.name == "signed" && log.wants("own") && !runner.has_judged() &&
        !(log.verdict().constant_output && log.has_note("conditioning"))) {
      throw Uncheckable(
          "the reference gives nothing to compare with: it is not finite, or rounding moves it by as much as "
          "its size");
    }
    if (!applies || log.wants(check)) log.settle(check);
  }
  if (log.wants("ragged")) note_smallest_failure(runner);
}

void Checker::begin_control() { state_->calls.emplace(state_->runner(), state_->rival()); }

void Checker::begin_unwatched_calls() {
  TrialRunner& runner = state_->runner();
  state_->candidate = &runner.candidate(runner.reference().rows());
  begin_control();
}

void Checker::end_control() { state_->calls.reset(); }

void Checker::begin_timing() {
  TrialRunner& runner = state_->runner();
  state_->candidate = &runner.candidate(runner.reference().rows());
  state_->calls.emplace(runner, state_->rival());
  if (state_->log.wants("timed")) state_->record.emplace(runner, *state_->calls);
}

const Tensors& Checker::arguments() const { return state_->calls->arguments(); }

Tensors Checker::call_reference() { return state_->calls->call_reference(); }

Tensors Checker::call_candidate() { return state_->calls->call(*state_->candidate); }

void Checker::vary() {
  state_->calls->vary();
  if (state_->record) state_->record->expect_call();
}

void Checker::observe(const Tensors& outputs) {
  if (state_->record) state_->record->observe(outputs);
}

void Checker::end_timing() {
  state_->calls->vary();
  Tensors arguments = state_->calls->arguments();
  if (state_->log.begin("timed")) {
    state_->announce("the timed calls");
    state_->record->judge();
  }
  state_->record.reset();
  state_->calls.reset();
  if (!state_->log.wants("timed")) return;

  // On the same tensors, by which a kernel could know a timed call, and with other parameters, which it may
  // have begun to keep only by now.
  state_->announce("one more call");
  TrialRunner& runner = state_->runner();
  Trial again = runner.make_trial("timed", "on new values after the timed calls", kSignedInputs);
  runner.change_parameters(again.recipe);
  again.gradients = runner.usual_gradients();
  runner.run_in_place(again, std::move(arguments));
}

const Verdict& Checker::verdict() const { return state_->log.verdict(); }

}  // namespace fusebench::check
