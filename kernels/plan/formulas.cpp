#include "kernels/plan/formulas.h"

#include <algorithm>
#include <array>
#include <bit>

#include "kernels/cuda/formula_arguments.h"

namespace fusebench::plan {

using epilogue::Ref;

bool Formula::reads_buffer(int buffer) const {
  return std::ranges::count(reads, buffer, &Access::buffer) > 0;
}

bool Formula::fits_a_kernel() const {
  return reads.size() <= cuda::kMostReads && writes.size() <= cuda::kMostWrites &&
         expression.steps.size() <= cuda::kMostFormulaSteps;
}

Ref Formula::read(const Access& access) {
  const int given = expression.inputs - static_cast<int>(reads.size());
  const auto index = static_cast<int>(std::ranges::find(reads, access) - reads.begin());
  if (index == std::ssize(reads)) reads.push_back(access), ++expression.inputs;
  return epilogue::input_ref(given + index);
}

Ref Formula::add(const epilogue::Term& term) {
  const auto identity = [](const epilogue::Term& it) {
    return std::tuple(it.op, it.x, it.p, std::bit_cast<uint64_t>(it.a), std::bit_cast<uint64_t>(it.b));
  };
  const Ref added = expression.add(term);
  const auto first =
      static_cast<Ref>(std::ranges::find(expression.steps, identity(expression.steps.back()), identity) -
                       expression.steps.begin());
  if (first < added) expression.steps.pop_back();
  return first;
}

std::vector<Ref> Formula::absorb(const Formula& other, const Substitute& substitute) {
  std::vector<Ref> inputs, steps;
  for (const Access& access : other.reads) {
    const std::optional<Ref> value = substitute ? substitute(access) : std::nullopt;
    inputs.push_back(value ? *value : read(access));
  }
  const auto renamed = [&](Ref ref) { return ref < 0 ? inputs.at(-1 - ref) : steps.at(ref); };
  for (const epilogue::Term& term : other.expression.steps)
    steps.push_back(
        add({.op = term.op, .x = renamed(term.x), .p = renamed(term.p), .a = term.a, .b = term.b}));
  std::vector<Ref> outputs = other.expression.outputs;
  std::ranges::transform(outputs, outputs.begin(), renamed);
  return outputs;
}

double Formula::instructions() const {
  return static_cast<double>(reads.size()) + instructions_of(expression);
}

Access access_to(int buffer, const TensorLayout& tensor, const Sizes& sizes) {
  Sizes strides(sizes.size());
  for (size_t from_end = 1; from_end <= tensor.sizes.size(); ++from_end) {
    const size_t d = tensor.sizes.size() - from_end;
    if (tensor.sizes[d] > 1) strides[sizes.size() - from_end] = tensor.strides[d];
  }
  return {buffer, tensor.dtype, factors_of(sizes, strides)};
}

int bytes_of(epilogue::Dtype dtype) { return std::array{4, 8, 2, 2, 1}.at(static_cast<size_t>(dtype)); }

}  // namespace fusebench::plan
