// The checks that take a sequence of calls.

#include <algorithm>

#include "bench/check/device/dtypes.h"
#include "bench/check/trial_runner.h"

namespace fusebench::check {
namespace {

// Leaves the sum, the extremes and almost every sample of the elements as they were. It stays in the last row
// of a batch, which is always judged.
void swap_a_few_elements(const Tensors& values, const Reference& reference, uint64_t seed) {
  constexpr uint64_t kSwaps = 8;
  for (const size_t i : reference.source().inputs_of(Domain::real)) {
    const at::Tensor part = reference.value_is_batched(i) ? values[i][-1] : values[i];
    const auto count = static_cast<uint64_t>(part.numel());
    for (uint64_t swap = 0; swap < kSwaps && count > 0; ++swap) {
      const at::Tensor a = element_at(part, static_cast<int64_t>(mix(seed, 2 * swap) % count));
      const at::Tensor b = element_at(part, static_cast<int64_t>(mix(seed, 2 * swap + 1) % count));
      if (a.item<double>() == 0 || b.item<double>() == 0) continue;  // they may be structural
      const at::Tensor kept = a.clone();
      a.copy_(b);
      b.copy_(kept);
    }
  }
}

Trial trial_on_rows(TrialRunner& runner, CheckName check, std::string circumstance, int64_t rows) {
  Trial trial = runner.make_timed_size_trial(check, std::move(circumstance), kSignedInputs);
  if (rows != trial.rows) trial.grade = Grade::robust;
  return trial;
}

// A fault of sequence has nothing to do with the size at which it was found.
Trial as_ordinary(Trial trial) {
  trial.grade = Grade::correct;
  return trial;
}

// Calls on the same tensors, between which something changes.
class CacheProbe {
 public:
  CacheProbe(TrialRunner& runner, int64_t rows)
      : runner_(runner),
        problem_(runner.reference().problem_with(rows)),
        trial_(trial_on_rows(runner, "cached", "on the first of several calls on the same tensors", rows)),
        values_(runner.make_values(trial_, rows)) {}

  void run() {
    if (!call("")) return;
    trial_.recipe.seed = mix(trial_.recipe.seed, 0);
    runner_.source().refill(values_, problem_, trial_.recipe, Role::input);
    if (!call("after the inputs got new values at the same addresses", /*all_is_new=*/true)) return;

    swap_a_few_elements(values_, runner_.reference(), trial_.recipe.seed);
    if (!call("after a few input elements changed places")) return;

    if (spoil_copies_of_results() &&
        !call("on the same values again, after every copy of the earlier output was overwritten"))
      return;

    if (runner_.source().varied_parameters().empty()) return;
    runner_.change_parameters(trial_.recipe);
    runner_.source().refill(values_, problem_, trial_.recipe, Role::parameter);
    call("after the parameters got new values at the same addresses");
  }

 private:
  // A wrong result is blamed on a cache only if the call before was right, or gave the very same for
  // quite other values.
  bool call(const std::string& change, bool all_is_new = false) {
    if (!change.empty()) trial_.circumstance = change;
    const Tensors pristine = copies_of(values_);
    std::optional<TrialResult> outcome =
        runner_.examine(trial_, values_, [&] { return copies_of(pristine); });
    if (!outcome) return false;
    const uint64_t hash = hash_of(outcome->results);
    const bool passed = outcome->accuracy.passed();
    const bool blamed = !change.empty() && !passed &&
                        (last_passed_ || (all_is_new && hash == last_hash_ && outcome->accuracy.error));
    if (blamed) runner_.report(as_ordinary(trial_), outcome->accuracy);
    last_passed_ = passed;
    last_hash_ = hash;
    last_results_ = std::move(outcome->results);
    return !blamed;
  }

  // A cache keyed on all of the content is never stale, but it must keep the output somewhere. A workspace
  // that merely still holds it is written afresh by the next call, and comes to no harm.
  bool spoil_copies_of_results() {
    const Reference& reference = runner_.reference();
    if (!last_passed_ || reference.returns_alias() || aliased(reference, values_, last_results_))
      return false;
    const Tensors pristine = copies_of(values_);
    for (const at::Tensor& result : last_results_) {
      // A constant one could be mistaken for a table, or for a workspace that has to stay zero.
      if (result.numel() == 0 || comparable(result).min().equal(comparable(result).max())) continue;
      poison_copies_of(result);
      poison(result);
    }
    for (size_t i = 0; i < values_.size(); ++i)
      values_[i].copy_(pristine[i]);  // one may have been such a copy
    return true;
  }

  TrialRunner& runner_;
  Problem problem_;
  Trial trial_;
  Tensors values_;
  Tensors last_results_;
  uint64_t last_hash_ = 0;
  bool last_passed_ = false;
};

// Lets go of the tensors themselves, since Python's object for one counts as an owner whether or not anything
// holds it. What is left of their owners then shows in their memory's.
Tensors as_aliases(Tensors tensors) {
  for (at::Tensor& tensor : tensors) {
    if (tensor.defined()) tensor = tensor.variable_data();
  }
  return tensors;
}

bool is_ours_alone(const at::Tensor& alias) {
  return !alias.defined() ||
         (alias.has_storage() && alias.storage().use_count() == 1 && alias.storage().allocator() != nullptr);
}

void call_again_and_look_back(TrialRunner& runner, int64_t rows) {
  Trial trial = trial_on_rows(runner, "overwritten", "after later calls on other inputs", rows);
  const Problem problem = runner.reference().problem_with(rows);
  const Tensors first_values = runner.make_values(trial, rows);
  const Tensors first = as_aliases(runner.call_candidate(trial, first_values));
  const Tensors kept = copies_of(first);
  const Tensors values = runner.make_values(trial, rows);
  // Memory that the candidate still holds may be one of a ring of buffers, which takes many calls to go
  // round.
  const int calls = std::ranges::all_of(first, is_ours_alone) ? 1 : 64;
  for (int call = 0; call < calls; ++call) {
    trial.recipe.seed = mix(trial.recipe.seed, call);
    runner.source().refill(values, problem, trial.recipe, Role::input);
    runner.call_candidate(trial, values);
  }
  for (size_t k = 0; k < std::min(first.size(), runner.reference().outputs().size()); ++k) {
    if (hash_of({first[k]}) == hash_of({kept[k]})) continue;
    const std::string message = runner.reference().result_name(k) + " of an earlier call has changed";
    runner.report(trial.check, as_ordinary(trial), changed(message, kept[k], first[k]));
  }
}

}  // namespace

void check_overwritten(TrialRunner& runner) {
  runner.log().begin("overwritten");
  runner.on_largest_batch([&](int64_t rows) { call_again_and_look_back(runner, rows); });
}

void check_cached(TrialRunner& runner) {
  runner.log().begin("cached");
  runner.on_largest_batch([&](int64_t rows) { CacheProbe(runner, rows).run(); });
}

}  // namespace fusebench::check
