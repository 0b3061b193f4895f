#include "bench/check/oracle/oracle.h"

#include <algorithm>
#include <cmath>

#include "bench/check/device/dtypes.h"

namespace fusebench::check {
namespace {

// Whether a value is of a kind that tensor cores take, unlike a bias.
bool is_operand(const Reference& reference, size_t index) {
  if (index >= reference.signature().arguments()) return true;  // an upstream gradient
  const TensorSpec& spec = reference.problem().arguments[index];
  return spec.role == Role::input ||
         std::ranges::count_if(spec.shape(), [](int64_t n) { return n > 1; }) >= 2;
}

// A reference that asserts on its range would do so on a value that noise has moved past the end.
at::Tensor within_domain(const Reference& reference, size_t index, const at::Tensor& moved,
                         const Perturbation& perturbation) {
  if (perturbation.kind == Perturbation::none || index >= reference.signature().arguments()) return moved;
  const Domain& domain = reference.source().domain(index);
  if (domain.is_bounded()) return moved.clamp(domain.range.low, domain.range.high);
  const bool is_probability = domain.kind != Domain::real && domain.seen.low >= 0 && domain.seen.high <= 1;
  return is_probability ? moved.clamp(0, 1) : moved;
}

}  // namespace

Oracle::Oracle(Reference& reference, Tensors values, int64_t bands, at::ScalarType dtype)
    : reference_(reference),
      values_(std::move(values)),
      dtype_(reference.has_plain_oracle() ? dtype : at::kDouble),
      bands_(bands) {
  const int64_t rows = reference.rows_of(values_);
  const int64_t band = (rows + bands - 1) / bands;
  const int64_t step = reference.slice_rows();
  for (int64_t begin = 0; begin < rows; begin += slices_.back().count) {
    slices_.push_back({begin, std::min({step, band - begin % band, rows - begin})});
  }
  for (size_t i = 0; i < values_.size(); ++i) {
    at::Tensor& value = values_[i];
    if (is_real(value) && !reference.value_is_batched(i)) value = value.to(dtype_);
  }
}

void Oracle::keep_a_sample() {
  const Rows last = slices_.back();
  const int64_t band = (last.begin + last.count + bands_ - 1) / bands_;
  slices_.pop_back();
  std::erase_if(slices_, [&](Rows rows) { return rows.begin % band != 0; });
  for (Rows& rows : slices_) rows.count = std::max<int64_t>(rows.count / bands_, 1);
  slices_.push_back(last);
  if (slices_.size() == 1 || !reference_.subject().device.is_cuda()) return;
  // A GPU's slices are sized for speed, and a quarter of one is still millions of elements.
  const int64_t most = std::max<int64_t>(reference_.slice_rows() / 4, 1);
  for (Rows& rows : slices_) rows.count = std::min(rows.count, most);
  slices_.back().begin += last.count - slices_.back().count;
}

at::Tensor Oracle::perturbed(const at::Tensor& value, size_t index, Rows rows,
                             const Perturbation& perturbation) const {
  const bool is_argument = index < reference_.signature().arguments();
  if (is_argument && (perturbation.upstream_only || reference_.source().domain(index).is_exact)) return value;
  const double share = perturbation.share;
  const auto noise_of = [&](Pattern::Kind kind) {
    const uint64_t seed =
        mix(mix(perturbation.seed, index), reference_.value_is_batched(index) ? rows.begin : 0);
    return drawn(value.sizes(), value.options(), {.kind = kind}, seed).mul_(share);
  };
  // Where the reference says how ties are broken, noise must leave equal values equal.
  const bool is_noise =
      perturbation.kind == Perturbation::noise || perturbation.kind == Perturbation::break_ties;
  if (is_noise && reference_.miniature().defines_ties()) {
    const auto multiplier = static_cast<int64_t>(mix(perturbation.seed, index) | 1);
    const at::Tensor goes_down = value.to(at::kDouble).view(at::kLong).mul(multiplier).lt(0);
    return value.mul(1 - share).where(goes_down, value.mul(1 + share));
  }
  switch (perturbation.kind) {
    case Perturbation::noise:
      return noise_of(Pattern::sign).add_(1).mul_(value);
    case Perturbation::break_ties:
      return noise_of(Pattern::centred).mul_(value.abs().add_(0x1p-60)).add_(value);
    case Perturbation::warp:
      return value.abs().log2_().div_(16).tanh_().mul_(share).add_(1).mul_(value);
    case Perturbation::make_finite:
      return is_argument && reference_.source().domain(index).kind == Domain::real
                 ? value.nan_to_num(share, 0x1p40, -0x1p40)
                 : value;
    case Perturbation::shrink:
      return value.mul(1 - share);
    case Perturbation::scale_inputs:
    case Perturbation::centre_inputs:
      if (std::ranges::count(reference_.source().inputs_of(Domain::real), index) == 0) return value;
      return perturbation.kind == Perturbation::scale_inputs ? value.mul(share)
                                                             : noise_of(Pattern::sign).mul_(value);
    case Perturbation::round:
    case Perturbation::cut: {
      if (!is_operand(reference_, index)) return value;
      const int64_t unit = int64_t{1} << (53 - perturbation.bits);
      const int64_t increment = perturbation.kind == Perturbation::round ? unit / 2 : 0;
      return value.contiguous().view(at::kLong).add(increment).bitwise_and_(-unit).view(at::kDouble);
    }
    default:
      return value;
  }
}

Tensors Oracle::evaluate(Rows rows, const Perturbation& perturbation) {
  Tensors values = reference_.slice(values_, rows);
  for (size_t i = 0; i < values.size(); ++i) {
    if (is_real(values[i])) {
      values[i] =
          within_domain(reference_, i, perturbed(values[i].to(dtype_), i, rows, perturbation), perturbation);
    }
  }
  Tensors results = reference_.run_exactly(values);
  for (size_t k = 0; k < results.size(); ++k) {
    const bool is_code = k < reference_.outputs().size() && !is_real(reference_.outputs()[k].dtype);
    if (results[k].defined() && !is_code) results[k] = results[k].to(dtype_).contiguous();
  }
  return results;
}

}  // namespace fusebench::check
