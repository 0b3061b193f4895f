// The descriptors that the fusebench::<model> ops are registered from.
#pragma once

#include "kernels/ops/fused.h"

namespace fusebench::ops {

// A stage's constant. One with a name is an argument of the op, with this value as its default.
struct Constant {
  double value = 0;
  const char* name = nullptr;
  double (*transform)(double) = nullptr;  // From the argument to what the stage takes.
};

struct StageDescriptor {
  Op op;
  Constant a, b;
};

struct OpDescriptor {
  const char* name;
  Layer layer;  // Its stride and paddings are the defaults of the op's arguments.
  std::vector<StageDescriptor> stages;
  // The names of the op's tensors after x and weight. Null for one that it lacks.
  const char* parameter = nullptr;
  const char* bias = "bias";
};

const std::vector<OpDescriptor>& catalogue();

}  // namespace fusebench::ops
