// One more trial for a reference that sums up in one number, such as a loss. Over inputs that are all drawn
// alike, a mean comes out much the same whichever elements it takes, and whatever it pairs them with.
#pragma once

#include "bench/check/trial_runner.h"

namespace fusebench::check {

bool returns_a_loss(const Reference& reference);

// Runs nothing for any other reference.
void run_trial_for_a_loss(TrialRunner& runner);

}  // namespace fusebench::check
