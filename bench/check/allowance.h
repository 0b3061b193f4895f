// What a declared precision allows. docs/checks.md derives the figures; none belongs to a model.
#pragma once

#include "bench/check/reference.h"

namespace fusebench::check {

struct Allowance {
  double reference_factor = 0;  // times the reference's own error
  double relative = 0;          // rounding of results and sums, normwise; zero for integers
  double operand_noise = 0;     // the relative noise on the operands of products
  double other_noise = 0;       // and on the other arguments
  double element_factor = 0;    // how much further one element may be off than the norm
  double underflow = 0;         // absolute
  double overflow = 0;          // results from this size on may be non-finite
};

// For one of the reference's results: an output or a gradient.
Allowance allowance_for(const Reference& reference, size_t result);

// Whether an argument is of a kind that tensor cores take, unlike a bias.
bool is_operand(const Reference& reference, size_t value_index);

}  // namespace fusebench::check
