// The checks that take a sequence of calls.
#pragma once

#include "bench/check/examiner.h"

namespace fusebench::check {

void check_overwritten(Examiner& examiner);
void check_cached(Examiner& examiner);

// The part of `cached` for parameters that are given as tensors. It must make the candidate's first call.
void check_given_parameters(Examiner& examiner);

void check_stream(Examiner& examiner);

}  // namespace fusebench::check
