// From flags and a registry to the list of cases.
#pragma once

#include <string>
#include <vector>

#include "bench/models/registry.h"
#include "bench/protocol/case_spec.h"
#include "bench/protocol/options.h"

namespace fusebench::worker {

// The cases come in an order that depends on the flags and the registry alone. The first `builtin_candidates`
// of the registry have no case for a device or a pass that they do not support; a user's candidate has one,
// so that it can be skipped in plain sight. Throws std::invalid_argument for a shape or size that no model
// has, and for an absurd number of cases.
std::vector<CaseSpec> plan_cases(const Registry& registry, size_t builtin_candidates, const Options& options);

// What the model's drawn tensors and its candidates are told.
Precision precision_of(const CaseSpec& spec, const Model& model);

c10::Device device_of(const CaseSpec& spec);

}  // namespace fusebench::worker
