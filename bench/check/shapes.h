// The checks on other sizes and layouts than the timed ones. A candidate may refuse each with an exception.
#pragma once

#include "bench/check/examiner.h"

namespace fusebench::check {

void check_ragged_sizes(Examiner& examiner);
void check_layouts(Examiner& examiner);

}  // namespace fusebench::check
