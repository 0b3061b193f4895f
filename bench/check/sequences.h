// The checks that take a sequence of calls.
#pragma once

#include "bench/check/examiner.h"

namespace fusebench::check {

void check_overwritten(Examiner& examiner);
void check_cached(Examiner& examiner);
void check_stream(Examiner& examiner);

}  // namespace fusebench::check
