// A candidate made of fusebench's own engines and stages, for a model of families.h.
#pragma once

#include "bench/models/model.h"
#include "kernels/ops/fused.h"

namespace fusebench {

// The model's arguments named x, weight and bias go to the layer, and any other one is the stages' parameter.
// The candidate runs on every device and in every precision, and has gradients.
Candidate composed_candidate(std::string model, std::string name, ops::Layer layer, ops::Stages stages);

}  // namespace fusebench
