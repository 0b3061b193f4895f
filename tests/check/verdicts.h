// Running the checker in this process, as a worker would, and the usual rule beside it.
#pragma once

#include "bench/check/checker.h"
#include "bench/models/registry.h"
#include "tests/candidates/specimen.h"

namespace fusebench::check {

const Registry& builtins();

// The CPU, and a GPU if there is a usable one.
const std::vector<c10::Device>& usable_devices();

// A built-in model at sizes that are quick to check.
Subject compact_subject(const Candidate& candidate, c10::Device device, const Sizes& overrides = {});

Candidate candidate_of(const std::string& model, const specimens::Kernel& kernel);

// A problem that is given as tensors, as those of Python files are.
Subject given_subject(const Problem& problem, const specimens::Kernel& reference,
                      const specimens::Kernel& candidate, c10::Device device);

// Nothing where the device cannot run the specimen.
std::optional<Subject> subject_of(const specimens::Specimen& specimen, c10::Device device);

// Checks, and unless that finds something makes `timed_pairs` pairs of calls as the timer does and checks
// those. What the candidate throws becomes a finding of the check "exception".
Verdict verdict_on(const Subject& subject, Settings settings = {}, int timed_pairs = 12);

// Whether five calls on new inputs of the model's own kind are allclose to the reference at 1e-4.
bool allclose_accepts(const Subject& subject, bool needs_guard_zones);

// The first of that check, or null.
const Finding* find(const std::vector<Finding>& findings, const std::string& check);

// One line for each.
std::string describe(const std::vector<Finding>& findings);

// Of the built-in models, only those of blocks.h leave their traffic to the graph.
inline bool is_block(const Model& model) { return make_problem(model, "ragged").elements == 0; }

}  // namespace fusebench::check
