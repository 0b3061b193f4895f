// Judging indices that a maximum, a sort or a top-k chose, where a tie has more than one right answer.
#pragma once

#include <span>

#include "bench/check/oracle/trace.h"

namespace fusebench::check {

// Whether the op picks positions by their values.
bool is_selection(const c10::FunctionSchema& op);

// Whether the call is a stable sort, which says how ties are broken.
bool is_stable(const OpCall& call);

// Keys are equal within `tolerance` times their size, unless they are values of `exact_in`, which no rounding
// has touched.
struct Nearness {
  double tolerance = 0;
  at::ScalarType exact_in = at::kFloat;
};

// If `oracle` holds the indices that the last call chose, or the first few of each line, says which of the
// `candidate`'s are as good: in range, none twice, and at an equal key, unless an earlier call had a tie to
// break in that line. Otherwise undefined.
at::Tensor equally_good(std::span<const OpCall> calls, const at::Tensor& oracle, const at::Tensor& candidate,
                        Nearness nearness);

}  // namespace fusebench::check
