// What is checked, and how.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "bench/models/model.h"
#include "reports/result.h"

namespace fusebench::check {

// The reference gives nothing to judge a candidate by, for the reason in what(). The case is skipped.
struct Uncheckable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The reference threw. On inputs other than the problem's own, that only rules out those inputs.
struct ReferenceFailure : Uncheckable {
  using Uncheckable::Uncheckable;
};

// The first line of an exception's message, without libtorch's stack trace.
inline std::string first_line(const std::exception& error) {
  const std::string message = error.what();
  return message.substr(0, message.find('\n'));
}

inline void require_support(const Candidate& candidate, c10::DeviceType device, Precision precision) {
  if (candidate.supports(device, precision)) return;
  throw Uncheckable("the candidate does not support " + std::string(name_of(precision)) + " on " +
                    c10::DeviceTypeName(device, true));
}

struct Subject {
  Model model;
  Candidate candidate;
  Problem problem;
  c10::Device device = c10::kCPU;
  Precision precision = Precision::fp32;
  bool backward = false;
  bool keeps_dtypes = false;    // tensors that the problem gives are not cast to the precision's dtype
  bool out_of_the_box = false;  // TF32 is on in cuDNN and off in cuBLAS, whatever the precision

  std::optional<Candidate> baseline;  // timed in the reference's place

  Tf32Switches tf32() const {
    if (out_of_the_box) return {.matmul = false, .cudnn = device.is_cuda()};
    return {.matmul = precision == Precision::tf32, .cudnn = precision == Precision::tf32};
  }
};

struct Settings {
  uint64_t seed = 0;
  std::vector<std::string> checks;  // from table.h; empty means all
  int64_t available_bytes = 0;      // if given, a reference that proves to need more is Uncheckable
  // If given, it is told what is checked next, and the grade at stake: a crash leaves no other trace of
  // those.
  std::function<void(const std::string&, Grade)> on_step;
  std::string known_domain;  // if given, from Checker::domain() of the same problem
};

}  // namespace fusebench::check
