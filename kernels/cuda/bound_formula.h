// A formula as the host keeps it between calls, with buffers' numbers in place of addresses.
#pragma once

#include <array>
#include <span>

#include "kernels/cuda/formula_arguments.h"
#include "kernels/epilogue/expression.h"

namespace fusebench::cuda {

using Addresses = std::span<void* const>;

struct BoundTensor {
  int buffer;
  epilogue::Dtype dtype;
  std::array<int, kMostDimensions> strides{};

  [[nodiscard]] StridedTensor at(Addresses addresses) const;
};

// The expression's first inputs are values that the kernel gives it, and the reads follow. Where the kernel
// takes its one output, it has no writes.
struct BoundFormula {
  epilogue::Expression expression;
  std::vector<BoundTensor> reads, writes;

  [[nodiscard]] bool exists() const { return !expression.outputs.empty(); }
  void fill(FormulaOperands& operands, Addresses addresses) const;
  void fill(FormulaArguments& arguments, Addresses addresses) const;
};

struct BoundOutlet {
  epilogue::Reducer reducer = epilogue::Reducer::None;
  double epsilon = 0;
  std::optional<BoundTensor> states;
  BoundFormula after;

  void fill(OutletArguments& arguments, Addresses addresses) const;
};

}  // namespace fusebench::cuda
