// The checks that differ only in the values they give.
#pragma once

#include "bench/check/examiner.h"

namespace fusebench::check {

// `own` and `signed`, at the size that is timed. They also give the verdict its error.
void check_timed_size(Examiner& examiner);

// The rest of `signed`; `large`, `tiny`, `wide`, `boundary` and `nonfinite`; and `gradient` at exact ties.
void check_value_families(Examiner& examiner);

// So sparse in NaN and infinities that about half of the outputs stay finite.
Pattern non_finite_inputs(const Reference& reference);

// What trials that include a backward pass, where the case has one, should say.
Gradients usual_gradients(Examiner& examiner);

}  // namespace fusebench::check
