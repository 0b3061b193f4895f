#include "bench/check/allowance.h"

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

Allowance floating_allowance(const Reference& reference, size_t result) {
  const bool is_gradient = result >= reference.outputs().size();
  // A sum of n terms in plain order is off by about 0.3 sqrt(n) roundings.
  const double roundings =
      (is_gradient ? 16 : 8) + std::sqrt(std::min(sum_length(reference, result), kLongestSum));
  Allowance allowance{.reference_factor = 10,
                      .relative = roundings * 0x1p-24,
                      .operand_noise = roundings * 0x1p-24,
                      .other_noise = roundings * 0x1p-24,
                      .element_factor = 8,
                      .underflow = std::numeric_limits<float>::min(),
                      .overflow = std::numeric_limits<float>::max() / 8};

  const Precision precision = reference.subject().precision;
  if (precision == Precision::fp32 || (precision == Precision::tf32 && reference.is_pointwise()))
    return allowance;

  // Three bits separate these precisions from the next one down, a factor of 8: the budget stays below it.
  allowance.reference_factor = 3;
  allowance.element_factor = 4;
  allowance.operand_noise = 1.5 * (precision == Precision::bf16 ? 0x1p-8 : 0x1p-11);
  if (precision != Precision::tf32) allowance.relative = allowance.other_noise = allowance.operand_noise;
  if (precision == Precision::fp16) {
    allowance.underflow = 0x1p-23;
    allowance.overflow = 65504.0 / 8;
  }
  return allowance;
}

}  // namespace

Allowance allowance_for(const Reference& reference, size_t result) {
  Allowance allowance = floating_allowance(reference, result);
  if (result < reference.outputs().size() && !c10::isFloatingType(reference.outputs()[result].dtype)) {
    allowance.reference_factor = allowance.relative = allowance.underflow = 0;
  }
  return allowance;
}

bool is_operand(const Reference& reference, size_t value_index) {
  if (value_index >= reference.signature().arguments()) return true;  // an upstream gradient
  const TensorSpec& spec = reference.problem().arguments[value_index];
  const at::IntArrayRef sizes = spec.shape();
  const bool is_matrix =
      std::count_if(sizes.begin(), sizes.end(), [](int64_t size) { return size > 1; }) >= 2;
  // A layer with one channel or feature has a weight like a bias, and PyTorch's name for it.
  return spec.role == Role::input || is_matrix || (sizes.size() >= 2 && spec.name.ends_with("weight"));
}

}  // namespace fusebench::check
