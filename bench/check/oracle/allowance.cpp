#include "bench/check/oracle/allowance.h"

#include <c10/util/accumulate.h>

#include <algorithm>
#include <cmath>
#include <limits>

namespace fusebench::check {
namespace {

// Beyond this a sum in plain order is no longer float32 accuracy but that of a lower precision.
constexpr double kLongestSum = 1 << 20;

// For a gradient: each of the model's products adds one term to the gradient of each of its factors.
double sum_length(const Reference& reference, size_t result) {
  if (result < reference.outputs().size()) return reference.fan_in();
  double outputs = 0;
  for (const auto& output : reference.outputs())
    outputs += static_cast<double>(c10::multiply_integers(output.sizes));
  const TensorSpec& argument = reference.problem().arguments[result - reference.outputs().size()];
  const double share = outputs / std::max(1.0, static_cast<double>(c10::multiply_integers(argument.shape())));
  return reference.fan_in() * std::max(1.0, share);
}

}  // namespace

Allowance allowance_for(const Reference& reference, size_t result) {
  const size_t outputs = reference.outputs().size();
  const bool is_gradient = result >= outputs;
  const at::ScalarType dtype =
      is_gradient ? reference.source().dtype(result - outputs) : reference.outputs()[result].dtype;
  const bool is_kept_in_fp32 = !is_gradient && dtype == at::kFloat && reference.keeps_fp32_apart();
  const Arithmetic arithmetic =
      is_kept_in_fp32 ? Arithmetic::fp32 : std::max(reference.arithmetic(), arithmetic_of(dtype));
  const bool is_fp64 = arithmetic == Arithmetic::fp64;

  // A sum of n terms in plain order is off by about 0.3 sqrt(n) roundings.
  const double roundings =
      (is_gradient ? 16 : 8) + std::sqrt(std::min(sum_length(reference, result), kLongestSum));
  // In float64 the oracle rounds as much as the candidate does, and the reference shows no error.
  const double rounding = roundings * (is_fp64 ? 0x1p-49 : 0x1p-24);
  Allowance allowance{
      .arithmetic = arithmetic,
      .reference_factor = 10,
      .relative = rounding,
      .noise = rounding,
      .element_factor = 8,
      // A whole sum that cancels may land on one element, as on the maximum in a softmax.
      .typical = (is_gradient ? 32 : 2) * rounding,
      .underflow = is_fp64 ? std::numeric_limits<double>::min() : std::numeric_limits<float>::min(),
      .overflow = (is_fp64 ? std::numeric_limits<double>::max() : std::numeric_limits<float>::max()) / 8,
      .is_gradient = is_gradient,
      .has_sums = !reference.is_pointwise(),
      .weighs_by_softmax = reference.miniature().weighs_by_softmax()};

  if (arithmetic >= Arithmetic::tf32) {
    // Three bits separate these precisions from the next one down, a factor of 8: the budget stays below it.
    const double unit = std::ldexp(1, -significant_bits(arithmetic));
    allowance.reference_factor = 3;
    allowance.element_factor = 4;
    // On a bias too, which may be folded into the product as one more column.
    allowance.noise = 1.5 * unit;
    // TF32 rounds no result, but it covers a fast-math function that keeps as many bits.
    allowance.relative = arithmetic == Arithmetic::tf32 ? unit : allowance.noise;
    allowance.typical =
        std::max(arithmetic == Arithmetic::tf32 ? allowance.typical : 0, 2 * allowance.relative);
  }
  if (reference.has_fp16() && arithmetic >= Arithmetic::fp16) {
    allowance.underflow = 0x1p-23;
    allowance.overflow = 65504.0 / 8;
  }
  // A gradient jumps at each kink, but the upstream gradient is zero near those.
  allowance.reach = is_gradient ? 1 : allowance.element_factor;
  if (is_gradient && allowance.weighs_by_softmax)
    allowance.saved_output = allowance.relative * std::sqrt(reference.fan_in()) / 2;
  return allowance;
}

double budget_for_saved_output(const Allowance& allowance, const at::Tensor& oracle,
                               const at::Tensor& centred) {
  const auto size_of = [](const at::Tensor& gradient) {
    return gradient.nan_to_num(0, 0, 0).norm().item<double>();
  };
  // The most by which uniform inputs make the gradient smaller. More is no mean's doing.
  constexpr double kMostCancelled = 4;
  const double size = size_of(oracle);
  return allowance.saved_output * std::clamp(size_of(centred) - size, 0.0, kMostCancelled * size);
}

}  // namespace fusebench::check
