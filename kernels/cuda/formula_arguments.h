// A formula is a tail whose tensors have any strides. This is how a kernel takes its tensors and constants.
#pragma once

#include "kernels/cuda/divisor.h"
#include "kernels/epilogue/reducers.h"

namespace fusebench::cuda {

constexpr int kMostDimensions = 8;
constexpr int kMostReads = 8;
constexpr int kMostWrites = 6;
constexpr int kMostFormulaSteps = 40;

// With a stride for each of the kernel's dimensions.
struct StridedTensor {
  void* data;
  int strides[kMostDimensions];
};

struct FormulaOperands {
  StridedTensor reads[kMostReads];
  float constants[kMostFormulaSteps][2];
};

struct FormulaArguments : FormulaOperands {
  StridedTensor writes[kMostWrites];
};

// What becomes of a reduction's state: it is written as it is, or a formula takes its results.
struct OutletArguments {
  StridedTensor states;
  FormulaArguments after;
  float epsilon;
};

}  // namespace fusebench::cuda
