// What a precision allows. docs/accuracy.md derives the figures; none belongs to a model.
#pragma once

#include "bench/check/oracle/reference.h"

namespace fusebench::check {

struct Allowance {
  Arithmetic arithmetic = Arithmetic::fp32;
  double reference_factor = 0;  // times the reference's own error
  double relative = 0;          // rounding of results and sums, normwise
  double noise = 0;             // relative, on each element of the arguments
  double element_factor = 0;    // how much further one element may be off than the norm
  double typical = 0;           // a small element's error, as a share of a typical element
  double reach = 0;             // how many times the noise away a jump may lie and still be crossed
  double underflow = 0;         // absolute
  double overflow = 0;          // results from this size on may be non-finite
  double saved_output = 0;      // of a gradient that an input's mean has cancelled; see below
  bool is_gradient = false;
  bool has_sums = false;           // whose order decides between NaN and an infinity
  bool weighs_by_softmax = false;  // as attention does
};

// For one of the reference's results: an output or a gradient.
Allowance allowance_for(const Reference& reference, size_t result);

// A fused attention's backward pass takes each row's sum from the saved output. Its rounding is the same for
// all keys, so it meets their mean, which the true gradient does not see. `centred` is the oracle's gradient
// for inputs with random signs: if they have no mean anyway, it is no larger, and nothing is allowed.
double budget_for_saved_output(const Allowance& allowance, const at::Tensor& oracle,
                               const at::Tensor& centred);

}  // namespace fusebench::check
