#include "bench/check/oracle/comparator.h"

#include <ATen/ops/zeros_like.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "bench/check/device/passes.h"
#include "bench/check/oracle/filters.h"
#include "bench/check/oracle/resemblance.h"

namespace fusebench::check {
namespace {

constexpr double kMeaninglessShare = 0.25;  // of the values' size, for a budget or for one element's move
constexpr double kGrossFactor = 32;  // times a budget that means nothing, an error still means something
constexpr double kRecomputingFactor = 8;
constexpr double kRecomputingShare = 0x1p-10;
constexpr uint64_t kMostNoiseRounds = 5;

// |a - b|, and zero where that is not finite.
at::Tensor distance(const at::Tensor& a, const at::Tensor& b) { return a.sub(b).abs_().nan_to_num_(0, 0, 0); }

double root_mean(double squares, int64_t count) {
  return std::sqrt(squares / static_cast<double>(std::max<int64_t>(count, 1)));
}

double root_mean(const at::Tensor& values, int64_t count) {
  return root_mean(std::pow(values.norm().item<double>(), 2), count);
}

// With as few digits as tell the two apart.
std::pair<std::string, std::string> told_apart(double a, double b) {
  for (int digits = 2;; ++digits) {
    std::pair texts{fmt::format("{:.{}g}", a, digits), fmt::format("{:.{}g}", b, digits)};
    if (texts.first != texts.second || digits == 17) return texts;
  }
}

}  // namespace

Comparator::Comparator(const Allowance& allowance, const Conditions& conditions)
    : allowance_(allowance), conditions_(conditions) {}

Tally Comparator::compare(const Slice& slice, const at::Tensor& tolerance, double floor) const {
  const auto compare_as = [&]<class T>(const T* reference) {
    return run_pass(ComparePass<T>{.oracle = slice.oracle.data_ptr<double>(),
                                   .reference = reference,
                                   .candidate = slice.candidate.data_ptr<T>(),
                                   .spread = tolerance.defined() ? tolerance.data_ptr<double>() : nullptr,
                                   .relative = allowance_.element_factor * allowance_.relative,
                                   .floor = floor,
                                   .overflow = allowance_.overflow,
                                   .judges_nan = conditions_.has_non_finite,
                                   .tells_nan_from_infinity = !allowance_.has_sums},
                    slice.oracle.numel(), slice.oracle.device());
  };
  return slice.reference.scalar_type() == at::kDouble ? compare_as(slice.reference.data_ptr<double>())
                                                      : compare_as(slice.reference.data_ptr<float>());
}

// Cancellation leaves a small result with the error of a typical one, so part of the tolerance is absolute.
double Comparator::element_floor(const Tally& tally) const {
  return std::max({allowance_.reference_factor * tally.reference_max,
                   allowance_.typical * root_mean(tally.oracle_squares, tally.finite), 1.5 * noise_.largest,
                   allowance_.underflow});
}

double Comparator::plain_budget(const Tally& tally) const {
  return std::max(
      {allowance_.reference_factor * std::sqrt(tally.reference_squares),
       allowance_.relative * std::sqrt(tally.oracle_squares),
       std::max(noise_.rms, allowance_.underflow) * std::sqrt(static_cast<double>(tally.finite))});
}

// An error that sits in a few elements is no average: it is for the elementwise rule to judge.
double Comparator::norm_budget(const Tally& tally) const {
  const double concentration =
      tally.candidate_max > 0 ? tally.candidate_max / std::sqrt(tally.candidate_squares) : 0;
  return plain_budget(tally) * (1 + allowance_.element_factor * concentration);
}

bool Comparator::norm_passes(const Tally& tally) const {
  return std::sqrt(tally.candidate_squares) <= norm_budget(tally);
}

bool Comparator::passes(const Tally& tally) const {
  return tally.excess <= element_floor(tally) && norm_passes(tally);
}

bool Comparator::means_nothing(const Tally& tally) const {
  const double size = std::sqrt(tally.oracle_squares);
  const double underflow = allowance_.underflow * std::sqrt(static_cast<double>(tally.finite));
  return plain_budget(tally) > std::max(kMeaninglessShare * size, underflow);
}

// A backward pass that recomputes a softmax from its log-sum-exp errs by the rounding of the largest logit,
// which no noise on the arguments shows. In attention the gradient then vanishes as well, while the products
// that cancel in it, and so their rounding, grow with the square of the inputs.
bool Comparator::is_rounding_of_recomputation(const Slice& slice, const Tally& tally) const {
  const double magnification = conditions_.magnification;
  if (!allowance_.is_gradient || magnification <= 1) return false;
  const double error = std::sqrt(tally.candidate_squares);
  if (error <= kRecomputingFactor * plain_budget(tally) ||
      error <= kRecomputingShare * std::sqrt(tally.oracle_squares))
    return true;
  if (!allowance_.weighs_by_softmax) return false;
  const at::Tensor unsaturated = slice.perturbed_oracle({Perturbation::scale_inputs, 1 / magnification});
  return error <= kRecomputingFactor * allowance_.relative * magnification * magnification *
                      unsaturated.nan_to_num(0, 0, 0).norm().item<double>();
}

bool Comparator::is_rounding_of_saved_output(const Slice& slice, const Tally& tally) const {
  if (allowance_.saved_output == 0) return false;
  const at::Tensor centred = slice.perturbed_oracle({Perturbation::centre_inputs, 1, conditions_.seed});
  return std::sqrt(tally.candidate_squares) <= budget_for_saved_output(allowance_, slice.oracle, centred);
}

// A NaN that no value in place of the non-finite inputs would change came from a product with a masked-out
// value's zero, or from the order of a sum of infinities. The value without it is as right.
void Comparator::excuse_masked_nans(Slice& slice) const {
  const auto with_nan_as = [&](double value) {
    return slice.perturbed_oracle({.kind = Perturbation::make_finite, .share = value});
  };
  const at::Tensor limit = with_nan_as(0.37);
  const at::Tensor is_masked = slice.oracle.isnan()
                                   .logical_and_(limit.eq(with_nan_as(0x1p50)))
                                   .logical_and_(limit.eq(with_nan_as(-0x3p50)));
  // Values near those that stand in for infinities say nothing of the others' size.
  const at::Tensor ordinary = limit.masked_fill(limit.abs().lt(0x1p30).logical_not_(), 0);
  const at::Tensor tolerance = limit.abs().add_(root_mean(ordinary, ordinary.numel())).mul_(0x1p-5);
  slice.oracle =
      slice.oracle.masked_fill(is_masked.logical_and_(slice.candidate.sub(limit).abs_().le(tolerance)), 0);
}

// Opposite pairs reach a kink or a jump on whichever side it lies. Later rounds only look for more jumps.
void Comparator::measure_noise(const Slice& slice, uint64_t round, Moves& moves) {
  if (round == 0) moves = {at::zeros_like(slice.oracle), at::zeros_like(slice.oracle)};
  const auto absorb = [&](const at::Tensor& moved, double weight, double element_weight) {
    if (moved.sizes() != slice.oracle.sizes()) return;
    const at::Tensor change = distance(moved, slice.oracle);
    moves.usual = moves.usual.maximum(change.mul(weight));
    moves.tolerance = moves.tolerance.maximum(change.mul(element_weight));
    noise_.rms = std::max(noise_.rms, weight * root_mean(change, change.numel()));
    noise_.largest = std::max(noise_.largest, weight * change.max().item<double>());
  };
  const auto try_noise = [&](Perturbation::Kind kind, double amplitude, uint64_t draw) {
    const Perturbation perturbation{kind, amplitude * allowance_.noise, mix(conditions_.seed, draw)};
    const double weight = 1 / std::max(std::abs(amplitude), 1.0);
    absorb(slice.perturbed_oracle(perturbation), weight, weight * allowance_.element_factor);
  };
  for (uint64_t draw = 4 * round; draw < 4 * round + 4; ++draw) {
    const double amplitude = draw < 2 ? 1 : allowance_.reach;
    try_noise(Perturbation::noise, amplitude, draw);
    try_noise(Perturbation::noise, -amplitude, draw);
  }
  if (round > 0) return;
  // Tensor cores truncate raw float32 operands, an error that does not average out.
  if (allowance_.arithmetic == Arithmetic::tf32) try_noise(Perturbation::shrink, 2.0 / 3, 0);
  if (slice.other_reference) absorb(slice.other_reference(), allowance_.reference_factor, 1);
}

// Leaves out the elements that rounding moves as far as they are large, so that they neither fail a right
// kernel nor lend their budget to the rest. If no rest has a budget that means something, only a gross error
// counts.
void Comparator::judge_ill_conditioned(const Slice& slice, Moves& moves, const Tally& whole) {
  const Noise whole_noise = noise_;
  const bool whole_passes = passes(whole);
  // On ordinary values, a budget that still tells the answer from zeros must go on doing so.
  const double zeros_over_budget = std::sqrt(whole.oracle_squares) / plain_budget(whole);
  const bool admits_zeros = zeros_over_budget <= 1 || !conditions_.is_ordinary;
  const double factor = admits_zeros ? kGrossFactor : std::clamp(0.9 * zeros_over_budget, 1.0, 2.0);
  // Where a softmax saturates its gradient vanishes, but not the rounding of the terms that cancel in it.
  const bool is_gross = std::sqrt(whole.candidate_squares) > factor * plain_budget(whole) &&
                        (conditions_.is_ordinary || !allowance_.is_gradient);
  const at::Tensor limit =
      slice.oracle.abs().clamp_min_(root_mean(whole.oracle_squares, whole.finite)).mul_(kMeaninglessShare);
  Slice rest = slice;
  for (uint64_t round = 1;; ++round) {
    const at::Tensor is_unstable = moves.tolerance.maximum(distance(slice.reference, slice.oracle)).gt(limit);
    rest.oracle = slice.oracle.masked_fill(is_unstable, NAN);
    const at::Tensor usual = moves.usual.masked_fill(is_unstable, 0);
    const int64_t stable = whole.finite - is_unstable.count_nonzero().item<int64_t>();
    noise_ = {root_mean(usual, stable), usual.max().item<double>()};
    const Tally tally = compare(rest, moves.tolerance, HUGE_VAL);
    const bool has_no_rest = 10 * stable < whole.finite || means_nothing(tally);
    if (has_no_rest || passes(tally) || round == kMostNoiseRounds) {
      ill_conditioned_ += has_no_rest ? whole.finite : whole.finite - stable;
      if (has_no_rest && admits_zeros) unjudged_ += whole.finite;
      const bool is_excused = whole_passes && !conditions_.is_ordinary;
      if (!has_no_rest && !passes(tally) && !is_excused) record_failure(rest, moves.tolerance, tally);
      noise_ = whole_noise;
      if (has_no_rest && is_gross) record_failure(slice, moves.tolerance, whole);
      return;
    }
    measure_noise(slice, round, moves);
  }
}

void Comparator::record_failure(const Slice& slice, const at::Tensor& tolerance, const Tally& tally) {
  off_ += compare(slice, tolerance, element_floor(tally)).off;
  if (!failure_) {
    failure_.emplace();
    if (std::sqrt(tally.candidate_squares) > plain_budget(tally) && (!norm_passes(tally) || off_ == 0) &&
        tally.oracle_squares > 0) {
      failure_->error = std::sqrt(tally.candidate_squares / tally.oracle_squares);
      failure_->budget =
          (norm_passes(tally) ? plain_budget(tally) : norm_budget(tally)) / std::sqrt(tally.oracle_squares);
      const bool is_diffuse = tally.candidate_squares > 8 * tally.candidate_max * tally.candidate_max;
      if (is_diffuse && tally.excess < HUGE_VAL)
        failure_->resembles = resemblance(slice, allowance_.arithmetic);
    }
  }
  if (tally.excess <= failure_->excess) return;
  failure_->excess = tally.excess;
  int64_t worst = tally.worst;
  if (tally.excess <= element_floor(tally))
    worst = distance(slice.candidate, slice.oracle).argmax().item<int64_t>();
  failure_->index = unravel(worst, slice.oracle.sizes());
  if (!failure_->index.empty()) failure_->index[0] += slice.first_row;
  failure_->expected = number_text(slice.oracle.view(-1)[worst].to(slice.candidate.scalar_type()));
  failure_->got = number_text(slice.candidate.view(-1)[worst]);
}

void Comparator::judge(const Slice& given) {
  Slice slice = given;
  const at::ScalarType dtype = given.reference.scalar_type() == at::kDouble ? at::kDouble : at::kFloat;
  slice.oracle = given.oracle.to(given.candidate.device()).contiguous();
  slice.reference = given.reference.to(dtype).resolve_neg().contiguous();
  slice.candidate = given.candidate.to(dtype).resolve_neg().contiguous();
  if (conditions_.bands > 1) noise_ = {};

  Tally tally = compare(slice, {}, HUGE_VAL);
  if (tally.excess == HUGE_VAL && conditions_.has_non_finite && !failure_) {
    excuse_masked_nans(slice);
    tally = compare(slice, {}, HUGE_VAL);
  }
  if (tally.excess == HUGE_VAL && allowance_.has_sums && !failure_) {
    slice.candidate = with_ties_as_in_the_oracle(slice, allowance_.noise, conditions_.seed).contiguous();
    tally = compare(slice, {}, HUGE_VAL);
  }
  total_.merge(tally);
  elements_ += slice.oracle.numel();
  const auto is_settled = [&] {
    if (!passes(tally)) return false;
    if (!means_nothing(tally) || tally.unlike_reference == 0) return true;
    if (!conditions_.is_ordinary) ill_conditioned_ += tally.finite;
    return !conditions_.is_ordinary;
  };
  if (is_settled()) return;

  // No noise excuses a wrong NaN, and after one failure the other slices only add to the count.
  Moves moves;
  if (tally.excess < HUGE_VAL && !failure_) {
    measure_noise(slice, 0, moves);
    tally = compare(slice, moves.tolerance, HUGE_VAL);
    if (is_settled()) return;
    if (is_rounding_of_recomputation(slice, tally) || is_rounding_of_saved_output(slice, tally)) return;
    if (means_nothing(tally)) return judge_ill_conditioned(slice, moves, tally);
  }
  if (!passes(tally)) record_failure(slice, moves.tolerance, tally);
}

std::optional<Sides<double>> Comparator::error() const {
  if (total_.oracle_squares == 0) return std::nullopt;
  // The sums leave out the elements at which the candidate is wrongly NaN or infinite.
  return Sides<double>{
      std::sqrt(total_.reference_squares / total_.oracle_squares),
      total_.excess == HUGE_VAL ? HUGE_VAL : std::sqrt(total_.candidate_squares / total_.oracle_squares)};
}

std::optional<Finding> Comparator::finding(const std::string& name) const {
  if (!failure_) return std::nullopt;
  Finding finding{.message = name + " is wrong"};
  if (failure_->error > 0) {
    const auto [error, budget] = told_apart(failure_->error, failure_->budget);
    finding.message += fmt::format(": its relative L2 error is {} where {} allows {}", error,
                                   name_of(allowance_.arithmetic), budget);
  }
  if (!failure_->resembles.empty()) finding.message += ", which " + failure_->resembles;
  locate(finding, failure_->index, failure_->expected, failure_->got, off_, elements_);
  return finding;
}

}  // namespace fusebench::check
