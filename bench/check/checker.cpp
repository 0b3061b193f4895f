#include "bench/check/checker.h"

#include <algorithm>

#include "bench/check/families.h"
#include "bench/check/footprint.h"
#include "bench/check/sequences.h"
#include "bench/check/timed.h"

namespace fusebench::check {
namespace {

void require_gradients(Reference& reference) {
  const auto& differentiable = reference.signature().differentiable;
  const auto is_floating = [](const Reference::Output& output) { return c10::isFloatingType(output.dtype); };
  if (std::count(differentiable.begin(), differentiable.end(), true) == 0 ||
      std::none_of(reference.outputs().begin(), reference.outputs().end(), is_floating)) {
    throw Uncheckable("the reference has no gradient: it needs a floating argument and a floating output");
  }
}

}  // namespace

struct Checker::State {
  Subject subject;
  Logbook logbook;
  std::optional<Examiner> probed;
  std::unique_ptr<TimedCalls> timed;

  Examiner& examiner() {
    if (!probed) {
      probed.emplace(subject, subject.problem, logbook);
      if (subject.backward) require_gradients(probed->reference());
    }
    return *probed;
  }
};

Checker::Checker(Subject subject, Options options)
    : state_(new State{.subject = std::move(subject), .logbook = Logbook(std::move(options))}) {}

Checker::~Checker() = default;

int64_t Checker::bytes_needed() const {
  const Subject& subject = state_->subject;
  return estimate_bytes(subject, subject.problem,
                        !possible_batch_axes(subject.model, subject.problem).empty());
}

void Checker::check() {
  // Those that are likeliest to end in a fault come last, when the others have had their say.
  for (const auto step : {check_timed_size, check_value_families, check_cached, check_overwritten,
                          check_stream, check_ragged_sizes, check_layouts}) {
    step(state_->examiner());
    if (state_->logbook.has_finding("output")) return;
  }
}

void Checker::begin_timing() { state_->timed = std::make_unique<TimedCalls>(state_->examiner()); }

const Tensors& Checker::arguments() const { return state_->timed->arguments(); }

Tensors Checker::call_reference() { return state_->timed->call_reference(); }

Tensors Checker::call_candidate() { return state_->timed->call_candidate(); }

void Checker::vary() { state_->timed->vary(); }

void Checker::observe(const Tensors& outputs) { state_->timed->observe(outputs); }

void Checker::end_timing() {
  const bool wanted = state_->logbook.begin("timed");
  if (wanted) state_->timed->judge();
  state_->timed.reset();
  if (!wanted) return;

  // With other parameters too: a kernel may keep packed weights only at the size that is timed.
  Examiner& examiner = state_->examiner();
  Trial again = examiner.make_trial("timed", "on new inputs after the timed calls",
                                    examiner.reference().probe_inputs());
  again.recipe.parameter_seed = again.recipe.seed;
  again.rows = examiner.reference().rows();
  again.gradients = usual_gradients(examiner);
  examiner.run(again);
}

const Verdict& Checker::verdict() const { return state_->logbook.verdict(); }

}  // namespace fusebench::check
