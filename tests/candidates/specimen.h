// Candidates that are wrong on purpose, each in one way, and right ones that a careless checker would reject.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bench/models/model.h"

namespace fusebench::specimens {

// One that keeps state captures it by value: each preparation gets a fresh copy.
using Kernel = std::function<at::Tensor(const Tensors&)>;

struct Specimen {
  std::string model, name;
  std::string check;  // that must reject it; empty for a right one
  std::string summary;
  Kernel kernel;
  std::string says;                    // part of that check's finding, or for a right one of a note
  std::optional<Precision> precision;  // if it needs a particular one
  bool backward = false;
  bool cuda_only = false;
  Sizes sizes;  // if its fault shows only at these

  bool is_right() const { return check.empty(); }
  Candidate candidate() const;
};

using Specimens = std::vector<Specimen>;

const Specimens& all();

Specimens wrong_values();
Specimens wrong_shapes();
Specimens wrong_conduct();
Specimens wrong_state();
Specimens wrong_gradients();
Specimens right_arithmetic();
Specimens right_conduct();
Specimens cuda_specimens();

}  // namespace fusebench::specimens
