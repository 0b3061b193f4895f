// A tail as the host builds it and rewrites it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kernels/epilogue/tail.h"

namespace fusebench::epilogue {

// A step's index, or for input i the number -1 - i.
using Ref = int;
constexpr Ref input_ref(int index) { return -1 - index; }

struct Term {
  Op op;
  Ref x = input_ref(0), p = input_ref(0);
  double a = 0, b = 0;
  Part part = Part::Value;
  Ref gradient = input_ref(0);

  // Constants are compared by their bits: NaN is itself, and -0 is not 0.
  bool operator==(const Term& other) const;
};

// Whether x and p may change places.
bool commutes(const Term& term);

struct Expression {
  int inputs = 0;
  std::vector<Term> steps;
  std::vector<Ref> outputs;

  bool operator==(const Expression&) const = default;

  Ref add(const Term& term);
  Ref unary(Op op, Ref x, double a = 0, double b = 0) {
    return add({.op = op, .x = x, .p = x, .a = a, .b = b});
  }
  Ref binary(Op op, Ref x, Ref p, double a = 0) { return add({.op = op, .x = x, .p = p, .a = a}); }
  Ref constant(double value) { return unary(Op::Constant, input_ref(0), value); }

  // Adds the steps of `other`, with these values for its inputs, and returns its outputs.
  std::vector<Ref> append(const Expression& other, const std::vector<Ref>& its_inputs);
};

// Without the steps that no output needs.
Expression pruned(const Expression& expression);

// With one stage in place of each run of steps that spells it out, such as x * sigmoid(x).
Expression with_idioms(Expression expression);

// Its inputs are those of `forward` and then a gradient for each output. Its outputs are the gradients of the
// inputs that are wanted.
Expression derivative_of(const Expression& forward, const std::vector<bool>& wanted);

// Whether any step takes that input for its x or its p.
bool reads(const Expression& expression, int input);

// Roughly, for one element on a GPU.
int instructions_of(const Expression& expression);

// If it is one: input 0 runs through the stages, and input 1 is the parameter.
std::optional<Chain<double>> as_chain(const Expression& expression);

// With the steps filled in, and the value of each output.
TailPass to_pass(const Expression& expression);

// Such as "Relu(y) Multiply(%0, 0.5)".
std::string describe(const Expression& expression, bool starts_from_a_layer);

}  // namespace fusebench::epilogue
