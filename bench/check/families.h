// The checks that differ only in the inputs they give.
#pragma once

#include "bench/check/examiner.h"

namespace fusebench::check {

// `own` and `signed`, at the size that is timed. They also give the verdict its error.
void check_timed_size(Examiner& examiner);

// `large`, `tiny`, `wide`, `boundary` and `nonfinite`, and `gradient` at exact ties.
void check_value_families(Examiner& examiner);

void check_ragged_sizes(Examiner& examiner);
void check_layouts(Examiner& examiner);

// What trials that include a backward pass, where the case has one, should say.
Gradients usual_gradients(Examiner& examiner);

}  // namespace fusebench::check
