// Calls that write where indices tell them to. If two name one place, which of them stands is chance.
#pragma once

#include "bench/check/oracle/trace.h"

namespace fusebench::check {

bool may_overwrite_by_index(const c10::FunctionSchema& op);

// Whether `action` makes a call that does. One that adds up what meets does not count.
bool overwrites_a_place_twice(const std::function<void()>& action);

}  // namespace fusebench::check
