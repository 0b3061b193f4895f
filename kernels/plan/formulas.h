// Formulas as the planner builds them, before a kernel's dimensions are known.
#pragma once

#include <functional>

#include "kernels/epilogue/expression.h"
#include "kernels/plan/factors.h"

namespace fusebench::plan {

// A tensor that a step is given.
struct TensorLayout {
  Sizes sizes, strides;
  epilogue::Dtype dtype;
  bool is_aligned = true;  // to 16 bytes

  bool operator==(const TensorLayout&) const = default;
};

struct Access {
  int buffer;
  epilogue::Dtype dtype;
  Factors factors;

  bool operator==(const Access&) const = default;
};

// The expression's inputs are values that a kernel gives it, and then the reads.
struct Formula {
  epilogue::Expression expression;
  std::vector<Access> reads, writes;

  // The value to use in place of a read, if any.
  using Substitute = std::function<std::optional<epilogue::Ref>(const Access&)>;

  [[nodiscard]] bool exists() const { return !expression.outputs.empty(); }
  [[nodiscard]] bool reads_buffer(int buffer) const;
  [[nodiscard]] bool fits_a_kernel() const;

  // Neither adds what is there already.
  epilogue::Ref read(const Access& access);
  epilogue::Ref add(const epilogue::Term& term);

  // Adds a formula that is given nothing, but for its writes, and returns its outputs.
  std::vector<epilogue::Ref> absorb(const Formula& other, const Substitute& substitute = {});

  // Roughly, for one element.
  [[nodiscard]] double instructions() const;
};

// Of a tensor that is broadcast to `sizes`.
Access access_to(int buffer, const TensorLayout& tensor, const Sizes& sizes);

int bytes_of(epilogue::Dtype dtype);

}  // namespace fusebench::plan
