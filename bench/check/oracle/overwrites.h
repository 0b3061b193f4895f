// Calls that write where indices tell them to. If two name one place, which of them stands is chance.
#pragma once

#include "bench/check/oracle/trace.h"

namespace fusebench::check {

bool may_overwrite_by_index(const c10::FunctionSchema& op);

// For a call of such an op. One that adds up what meets never does.
bool overwrites_a_place_twice(const OpCall& call);

}  // namespace fusebench::check
