#include "bench/check/checks/timed_record.h"

#include <ATen/ops/empty.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "bench/check/device/passes.h"
#include "bench/check/oracle/allowance.h"

namespace fusebench::check {
namespace {

constexpr int64_t kMostSlots = 1024;
constexpr int64_t kMostSlotsWithSharedInputs = 16;  // each of those costs a run of the oracle
constexpr int64_t kMostRowsPerSlot = 4;

double distance_between(const at::Tensor& a, const at::Tensor& b) {
  return a.to(at::kDouble).sub(b).norm().item<double>();
}

// How far a gradient moves when elements near a kink change sides, or a saved output is rounded.
double change_by_rounding(Reference& reference, const Tensors& values, size_t result) {
  Oracle oracle(reference, values);
  const double noise = 8 * allowance_for(reference, 0).noise;
  const Allowance allowance = allowance_for(reference, result);
  double squares = 0;
  for (const Rows rows : oracle.slices()) {
    const at::Tensor exact = oracle.evaluate(rows)[result];
    for (uint64_t draw = 0; draw < 8; ++draw) {
      const Perturbation how{Perturbation::noise, draw % 2 == 0 ? noise : -noise, draw / 2};
      squares += std::pow(distance_between(oracle.evaluate(rows, how)[result], exact), 2);
    }
    if (allowance.saved_output == 0) continue;
    const at::Tensor centred = oracle.evaluate(rows, {Perturbation::centre_inputs, 1})[result];
    squares += std::pow(budget_for_saved_output(allowance, exact, centred), 2);
  }
  return std::sqrt(squares);
}

// The upstream gradient of a timed call is not zeroed near kinks, so only a gross error stands out from
// flips.
std::optional<Finding> gross_error(Reference& reference, const Tensors& values, size_t result,
                                   const at::Tensor& expected, const at::Tensor& got) {
  const double size = expected.to(at::kDouble).norm().item<double>();
  const double error = distance_between(got, expected);
  if (!std::isfinite(size) || error <= 0.3 * size) return std::nullopt;
  if (error <= change_by_rounding(reference, values, result)) return std::nullopt;
  return Finding{.message = fmt::format("{} is wrong: it is off by {:.2g} where its L2 norm is {:.2g}",
                                        reference.result_name(result), error, size)};
}

}  // namespace

TimedRecord::TimedRecord(TrialRunner& runner, const TimedCalls& calls)
    : runner_(runner), reference_(runner.reference()), calls_(calls), trial_(calls.trial()) {
  const Tensors& values = calls.values();
  const Subject& subject = reference_.subject();
  int64_t shared_elements = 0;
  for (size_t i = 0; i < values.size() && reference_.is_batched(); ++i) {
    if (is_recorded(i) && !reference_.value_is_batched(i)) shared_elements += values[i].numel();
  }
  shares_inputs_ = shared_elements > 0;
  const int64_t elements = (subject.device.is_cuda() ? 1 << 28 : 1 << 23) / (subject.backward ? 2 : 1);
  // Many calls matter more than many rows of each.
  rows_per_slot_ = std::clamp<int64_t>(elements / reference_.row_elements() / 64, 1,
                                       std::min(kMostRowsPerSlot, reference_.rows()));
  slots_ = std::clamp<int64_t>(elements / (rows_per_slot_ * reference_.row_elements() + shared_elements),
                               shares_inputs_ && runner.has_room() ? 4 : 1,
                               shares_inputs_ ? kMostSlotsWithSharedInputs : kMostSlots);

  const Tensors expected = reference_.run(values);
  for (size_t k = 0; k < expected.size(); ++k) {
    forms_.emplace_back(expected[k]);
    const bool is_summed = reference_.is_batched() && !reference_.result_is_batched(k);
    kept_results_.push_back(expected[k].defined() && !is_summed
                                ? empty_record(expected[k], reference_.is_batched(), slots_)
                                : at::Tensor());
  }
  for (size_t i = 0; i < values.size(); ++i) {
    const bool is_batched = reference_.value_is_batched(i);
    const bool is_updated = i < reference_.signature().arguments() && reference_.signature().updated[i];
    kept_values_.push_back(is_recorded(i) ? empty_record(values[i], is_batched, slots_) : at::Tensor());
    before_call_.push_back(is_recorded(i) && is_updated ? empty_record(values[i], is_batched, 1)[0]
                                                        : at::Tensor());
  }
  fingerprints_ = fingerprints(values);
}

bool TimedRecord::is_recorded(size_t value) const {
  if (!calls_.values()[value].defined()) return false;
  const auto& arguments = reference_.problem().arguments;
  return value < arguments.size() ? arguments[value].role == Role::input : reference_.is_batched();
}

at::Tensor TimedRecord::empty_record(const at::Tensor& like, bool is_batched, int64_t slots) const {
  std::vector<int64_t> sizes = like.sizes().vec();
  if (is_batched) sizes[0] = rows_per_slot_;
  sizes.insert(sizes.begin(), slots);
  return at::empty(sizes, like.options());
}

// For the next call to be observed. The rows are spread evenly over the batch, from a random first one.
at::Tensor TimedRecord::chosen_part(const at::Tensor& tensor, bool is_batched) const {
  if (!is_batched) return tensor;
  const int64_t step = reference_.rows() / rows_per_slot_;
  const int64_t span = (rows_per_slot_ - 1) * step + 1;
  const auto first =
      static_cast<int64_t>(mix(trial_.recipe.seed, ~observed_) % (reference_.rows() - span + 1));
  return tensor.slice(0, first, first + span, step);
}

void TimedRecord::expect_call() {
  for (size_t i = 0; i < before_call_.size(); ++i) {
    if (before_call_[i].defined())
      before_call_[i].copy_(chosen_part(calls_.values()[i], reference_.value_is_batched(i)));
  }
}

void TimedRecord::observe(const Tensors& results) {
  const Tensors& values = calls_.values();
  if (!misconduct_) misconduct_ = malformed(reference_, forms_, results);
  if (!misconduct_) misconduct_ = aliased(reference_, values, results);
  if (misconduct_) return;

  const int64_t slot = observed_ < slots_
                           ? observed_
                           : static_cast<int64_t>(mix(~trial_.recipe.seed, observed_) % (observed_ + 1));
  for (size_t i = 0; i < values.size() && slot < slots_; ++i) {
    if (!kept_values_[i].defined()) continue;
    kept_values_[i][slot].copy_(
        before_call_[i].defined() ? before_call_[i] : chosen_part(values[i], reference_.value_is_batched(i)));
  }
  for (size_t k = 0; k < results.size() && slot < slots_; ++k) {
    if (!kept_results_[k].defined()) continue;
    if (results[k].defined()) {
      kept_results_[k][slot].copy_(chosen_part(results[k].to_dense(), reference_.is_batched()));
    } else {
      kept_results_[k][slot].zero_();  // a gradient that is absent
    }
  }
  ++observed_;
}

void TimedRecord::judge_slots(int64_t first, int64_t count) {
  const auto entries_of = [&](const at::Tensor& record, bool is_batched) {
    if (!record.defined()) return record;
    return is_batched ? record.narrow(0, first, count).flatten(0, 1) : record[first];
  };
  Tensors values = calls_.values();
  for (size_t i = 0; i < values.size(); ++i) {
    // A copy is aligned, as the libraries that the reference calls may need.
    if (kept_values_[i].defined())
      values[i] = entries_of(kept_values_[i], reference_.value_is_batched(i)).clone();
  }
  Tensors results;
  for (size_t k = 0; k < kept_results_.size(); ++k) {
    const bool is_judged = !reference_.subject().backward || !reference_.is_buffer(k);
    results.push_back(is_judged ? entries_of(kept_results_[k], reference_.is_batched()) : at::Tensor());
  }

  const auto outputs = std::ssize(reference_.outputs());
  const Tensors expected = reference_.run(values);
  Accuracy accuracy =
      judge_accuracy(reference_, {.values = {values.begin(), values.begin() + std::ssize(calls_.arguments())},
                                  .expected = {expected.begin(), expected.begin() + outputs},
                                  .results = {results.begin(), results.begin() + outputs},
                                  .conditions = runner_.conditions_of(trial_)});
  for (size_t k = outputs; k < results.size() && accuracy.passed(); ++k) {
    if (results[k].defined())
      accuracy.output_finding = gross_error(reference_, values, k, expected[k], results[k]);
  }
  runner_.report(trial_, accuracy);
}

void TimedRecord::judge() {
  finish_work(reference_.subject().device);
  const auto& arguments = reference_.problem().arguments;
  const std::vector<uint64_t> now = fingerprints(calls_.values());
  for (size_t i = 0; i < arguments.size() && !misconduct_; ++i) {
    if (arguments[i].role == Role::parameter && now[i] != fingerprints_[i])
      misconduct_ = {.message = "the calls change " + arguments[i].name};
  }
  if (misconduct_) return runner_.report(trial_.check, trial_, misconduct_);

  const int64_t kept = std::min(observed_, slots_);
  if (reference_.is_batched())
    trial_.circumstance =
        fmt::format("in a batch of rows drawn from {} of the {} timed calls", kept, observed_);
  // No more rows at once than the problem has: a reference is prepared for no larger batch.
  const int64_t step = shares_inputs_ ? 1 : reference_.rows() / rows_per_slot_;
  for (int64_t first = 0; first < kept && !runner_.log().has_finding(trial_.check); first += step)
    judge_slots(first, std::min(step, kept - first));
}

}  // namespace fusebench::check
