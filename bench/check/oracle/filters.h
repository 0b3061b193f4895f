// Results in which -inf marks what a filter such as top-k or top-p has left out.
#pragma once

#include "bench/check/oracle/slice.h"

namespace fusebench::check {

// The slice's candidate, but in lines where `noise` on the arguments changes what is left out, with its
// values in the oracle's order. Where noise changes how many are left out, a count that it reaches is mended
// too.
at::Tensor with_ties_as_in_the_oracle(const Slice& slice, double noise, uint64_t seed);

}  // namespace fusebench::check
