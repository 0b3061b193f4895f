// One fused step: a layer, a tail, or a layer and its tail. It holds no sizes, so it serves every batch.
#pragma once

#include <string>
#include <string_view>

#include "kernels/epilogue/expression.h"
#include "kernels/graph/contraction.h"
#include "kernels/plan/engines.h"

namespace fusebench::plan {

// Its tensors are the layer's, and then the tail's operands. With a layer, its result is the tail's input 0.
struct Region {
  graph::Contraction layer;
  epilogue::Expression tail;
  std::vector<int64_t> trailing_ones;  // Of each operand, added before it is broadcast.
  std::vector<epilogue::Dtype> output_dtypes;
  std::vector<int64_t> order;  // Of the outputs' dimensions in memory. If empty, as libtorch's layer has it.
  Engine engine = Engine::Auto;
  bool is_summed = false;  // A later step adds its results up, so errors of one sign would not average out.

  [[nodiscard]] int operands() const { return tail.inputs - (layer.exists() ? 1 : 0); }
};

// For an op's argument. decode() throws std::invalid_argument for text that encode() cannot have given.
std::string encode(const Region& region);
Region decode(std::string_view text);

// Such as "linear: Relu(y) Multiply(%0, 0.5)".
std::string describe(const Region& region);

}  // namespace fusebench::plan
