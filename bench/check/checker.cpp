#include "bench/check/checker.h"

#include <algorithm>

#include "bench/check/families.h"
#include "bench/check/footprint.h"
#include "bench/check/sequences.h"
#include "bench/check/shapes.h"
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

  void announce(const char* step) const {
    if (logbook.options().on_step) logbook.options().on_step(step);
  }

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
  state_->announce("the reference");
  Examiner& examiner = state_->examiner();
  state_->announce("changed parameters");
  check_given_parameters(examiner);
  // It still holds the parameters of that first call, so every later result would be wrong for this one
  // reason.
  if (state_->logbook.has_finding("cached") || state_->logbook.has_finding("output")) return;

  // Those that are likeliest to end in a fault come last, when the others have had their say.
  for (const auto& [name, step] : {std::pair{"the timed size", &check_timed_size},
                                   {"other values", check_value_families},
                                   {"repeated calls", check_cached},
                                   {"earlier outputs", check_overwritten},
                                   {"a busy stream", check_stream},
                                   {"ragged sizes", check_ragged_sizes},
                                   {"other layouts", check_layouts}}) {
    state_->announce(name);
    step(examiner);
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
  if (!state_->logbook.begin("timed")) return state_->timed.reset();
  state_->announce("the timed calls");
  state_->timed->judge();
  Tensors arguments = state_->timed->arguments();
  state_->timed.reset();

  // On the same tensors, by which a kernel could know a timed call, and with other parameters, which it may
  // keep packed only at this size.
  state_->announce("one more call");
  Examiner& examiner = state_->examiner();
  Trial again = examiner.make_trial("timed", "on new values after the timed calls",
                                    examiner.reference().probe_inputs());
  again.recipe.parameter_seed = again.recipe.seed;
  again.gradients = usual_gradients(examiner);
  examiner.run_in_place(again, std::move(arguments));
}

const Verdict& Checker::verdict() const { return state_->logbook.verdict(); }

}  // namespace fusebench::check
