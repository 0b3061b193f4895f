#include "bench/check/oracle/exact.h"

#include <algorithm>
#include <array>

#include "bench/check/device/dtypes.h"
#include "bench/check/oracle/selection.h"

namespace fusebench::check {
namespace {

constexpr uint64_t kMostDraws = 24;

int64_t count_true(const at::Tensor& mask) { return mask.count_nonzero().item<int64_t>(); }

Perturbation::Kind kind_of_draw(uint64_t draw, bool selects) {
  if (selects) return draw < 2 ? Perturbation::noise : Perturbation::break_ties;
  // Random noise nearly always raises a row's maximum, and so moves what is scaled by it one way only.
  return draw == 2 ? Perturbation::warp : Perturbation::noise;
}

}  // namespace

ExactComparator::ExactComparator(const Reference& reference, const Allowance& allowance, uint64_t seed)
    : reference_(reference), allowance_(allowance), seed_(seed) {}

// Undefined unless the result is what one of the reference's selections chose.
at::Tensor ExactComparator::off_after_ties(const Slice& slice, const at::Tensor& oracle,
                                           const at::Tensor& candidate) const {
  if (!reference_.miniature().selects()) return {};
  const std::array storage{at::kDouble, at::kFloat, at::kFloat, at::kHalf, at::kBFloat16};
  // A float64 key that was computed cannot be told from one that was given.
  const at::ScalarType exact_in =
      storage.at(std::max<size_t>(static_cast<size_t>(reference_.arithmetic()), 1));
  const auto calls = trace_calls(is_selection, [&] { slice.perturbed_oracle({}); });
  const Nearness nearness{allowance_.reach * allowance_.noise, exact_in};
  for (size_t count = calls.size(); count > 0; --count) {
    const at::Tensor is_good = equally_good(std::span(calls).first(count), oracle, candidate, nearness);
    if (is_good.defined()) return is_good.logical_not();
  }
  return {};
}

// Rounding may put a value on the other side of a step, which noise on the arguments then does too.
at::Tensor ExactComparator::off_after_rounding(const Slice& slice, const at::Tensor& oracle,
                                               const at::Tensor& candidate) const {
  const at::Tensor expected = as_steps(slice.reference);
  const at::Tensor differs = candidate.ne(oracle).logical_and_(candidate.ne(expected));
  // What follows from a choice has no order: any value that depends on a tie is let through.
  const bool selects = reference_.miniature().selects();
  at::Tensor low = oracle;
  at::Tensor high = oracle;
  if (slice.reference.is_floating_point() || selects) {
    low = low.minimum(expected);
    high = high.maximum(expected);
  }
  at::Tensor off = differs;
  int64_t usual_flips = 0;
  const uint64_t counted_draws = selects ? 2 : 3;
  for (uint64_t draw = 0; draw < kMostDraws && (draw < counted_draws || count_true(off) > 0); ++draw) {
    const double amplitude = (draw < 2 ? 1 : allowance_.reach) * allowance_.noise;
    for (const double share : {amplitude, -amplitude}) {
      const at::Tensor moved =
          as_steps(slice.perturbed_oracle({kind_of_draw(draw, selects), share, mix(seed_, draw)}));
      if (moved.sizes() != oracle.sizes()) continue;
      if (draw < counted_draws) usual_flips = std::max(usual_flips, count_true(moved.ne(oracle)));
      low = low.minimum(moved);
      high = high.maximum(moved);
    }
    off = differs.logical_and(selects ? low.eq(high) : candidate.lt(low).logical_or_(candidate.gt(high)));
    if (draw >= 4 && count_true(off) * 4 > count_true(differs) + 16) break;  // more draws will not save it
  }
  // Each may be within reach of a step and yet far too many cross one, as when a kernel truncates.
  const int64_t allowed = 3 * count_true(expected.ne(oracle)) + usual_flips * 5 / 4 + 16;
  return !selects && count_true(differs) > allowed ? differs : off;
}

void ExactComparator::judge(const Slice& slice) {
  const at::Tensor oracle = as_steps(slice.oracle);
  const at::Tensor candidate = as_steps(slice.candidate);
  elements_ += oracle.numel();
  if (candidate.equal(oracle) || candidate.equal(as_steps(slice.reference))) return;
  at::Tensor off = off_after_ties(slice, oracle, candidate);
  if (!off.defined()) off = off_after_rounding(slice, oracle, candidate);
  const int64_t count = count_true(off);
  if (count > 0 && off_ == 0) {
    // A repeated index is the oracle's own at one of its places.
    const at::Tensor telling = off.logical_and(candidate.ne(oracle));
    const auto first = (count_true(telling) > 0 ? telling : candidate.ne(oracle))
                           .flatten()
                           .to(at::kByte)
                           .argmax()
                           .item<int64_t>();
    first_index_ = unravel(first, oracle.sizes());
    if (!first_index_.empty()) first_index_[0] += slice.first_row;
    expected_ = number_text(element_at(slice.oracle, first));
    got_ = number_text(element_at(slice.candidate, first));
  }
  off_ += count;
}

std::optional<Finding> ExactComparator::finding(const std::string& name) const {
  if (off_ == 0) return std::nullopt;
  Finding finding{.message = name + " is wrong"};
  locate(finding, first_index_, expected_, got_, off_, elements_);
  return finding;
}

}  // namespace fusebench::check
