#include "kernels/epilogue/expression.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <stdexcept>
#include <tuple>

#include "kernels/epilogue/traits.h"

namespace fusebench::epilogue {
namespace {

template <class Rename>
Term renamed(Term term, const Rename& rename) {
  term.x = rename(term.x);
  term.p = traits(term.op).reads_parameter ? rename(term.p) : term.x;
  term.gradient = term.part == Part::Value ? term.x : rename(term.gradient);
  return term;
}

}  // namespace

bool Term::operator==(const Term& other) const {
  const auto fields = [](const Term& term) {
    return std::tuple(term.op, term.x, term.p, std::bit_cast<uint64_t>(term.a),
                      std::bit_cast<uint64_t>(term.b), term.part, term.gradient);
  };
  return fields(*this) == fields(other);
}

bool commutes(const Term& term) {
  return traits(term.op).commutes || (term.op == Op::AddParameter && term.a == 1);
}

Ref Expression::add(const Term& term) {
  steps.push_back(renamed(term, [](Ref ref) { return ref; }));
  // A CPU's comparisons would miss it.
  if (traits(term.op).bounds && (std::isnan(term.a) || std::isnan(term.b)))
    steps.back().op = Op::Add, steps.back().a = NAN;
  return static_cast<Ref>(steps.size()) - 1;
}

std::vector<Ref> Expression::append(const Expression& other, const std::vector<Ref>& its_inputs) {
  const auto rename = [&, first = static_cast<Ref>(steps.size())](Ref ref) {
    return ref < 0 ? its_inputs.at(-1 - ref) : first + ref;
  };
  for (const Term& term : other.steps) steps.push_back(renamed(term, rename));
  std::vector<Ref> results = other.outputs;
  for (Ref& result : results) result = rename(result);
  return results;
}

Expression pruned(const Expression& expression) {
  std::vector<bool> is_needed(expression.steps.size());
  const auto need = [&](Ref ref) {
    if (ref >= 0) is_needed[ref] = true;
    return ref;
  };
  for (const Ref output : expression.outputs) need(output);
  for (size_t i = is_needed.size(); i-- > 0;) {
    if (is_needed[i]) renamed(expression.steps[i], need);
  }
  Expression rest{.inputs = expression.inputs};
  std::vector<Ref> places(is_needed.size());
  const auto rename = [&](Ref ref) { return ref < 0 ? ref : places[ref]; };
  for (size_t i = 0; i < places.size(); ++i) {
    if (is_needed[i]) places[i] = rest.add(renamed(expression.steps[i], rename));
  }
  for (const Ref output : expression.outputs) rest.outputs.push_back(rename(output));
  return rest;
}

Expression derivative_of(const Expression& forward, const std::vector<bool>& wanted) {
  Expression backward{.inputs = forward.inputs + static_cast<int>(forward.outputs.size()),
                      .steps = forward.steps};
  std::vector<std::optional<Ref>> gradients(forward.inputs + forward.steps.size());
  const auto gradient_of = [&](Ref ref) -> auto& { return gradients[forward.inputs + ref]; };
  const auto accumulate = [&](Ref ref, Ref share) {
    auto& sum = gradient_of(ref);
    sum = sum ? backward.binary(Op::AddParameter, *sum, share, 1) : share;
  };
  for (int k = 0; k < std::ssize(forward.outputs); ++k)
    accumulate(forward.outputs[k], input_ref(forward.inputs + k));
  for (auto i = static_cast<Ref>(forward.steps.size()); i-- > 0;) {
    Term term = forward.steps[i];
    if (term.part != Part::Value)
      throw std::runtime_error("fusebench: a second derivative is not implemented");
    const std::optional<Ref> gradient = gradient_of(i);
    if (!gradient || traits(term.op).is_flat) continue;
    const Ref x = term.x;
    const Ref p = term.p;
    term.gradient = *gradient;
    if (traits(term.op).is_linear) term.x = term.p = *gradient;
    term.part = Part::ByX;
    accumulate(x, backward.add(term));
    term.part = Part::ByParameter;
    if (traits(term.op).reads_parameter && term.op != Op::KeepWhere) accumulate(p, backward.add(term));
  }
  for (int i = 0; i < forward.inputs; ++i) {
    const std::optional<Ref> gradient = gradient_of(input_ref(i));
    if (wanted.at(i)) backward.outputs.push_back(gradient ? *gradient : backward.constant(0));
  }
  return pruned(backward);
}

bool reads(const Expression& expression, int input) {
  return std::ranges::any_of(expression.steps, [&](const Term& term) {
    return term.x == input_ref(input) || term.p == input_ref(input);
  });
}

int instructions_of(const Expression& expression) {
  int count = 0;
  for (const Term& term : expression.steps) count += traits(term.op).instructions;
  return count;
}

std::optional<Chain<double>> as_chain(const Expression& expression) {
  const auto size = static_cast<Ref>(expression.steps.size());
  if (expression.inputs > 2 || size > kMaxStages || expression.outputs != std::vector{size - 1})
    return std::nullopt;
  Chain<double> chain{.size = size};
  for (Ref i = 0; i < size; ++i) {
    Term term = expression.steps[i];
    if (commutes(term) && term.p == i - 1) std::swap(term.x, term.p);
    const bool reads_another = traits(term.op).reads_parameter && term.p != input_ref(1);
    if (!fits_a_chain(term.op) || term.part != Part::Value || term.x != i - 1 || reads_another)
      return std::nullopt;
    chain.steps[i] = {term.op, term.a, term.b};
  }
  return chain;
}

TailPass to_pass(const Expression& expression) {
  TailPass pass;
  pass.input_count = expression.inputs;
  pass.step_count = static_cast<int32_t>(expression.steps.size());
  pass.output_count = static_cast<int32_t>(expression.outputs.size());
  if (pass.input_count > kMaxTailInputs || pass.step_count > kMaxTailSteps ||
      pass.output_count > kMaxTailOutputs)
    throw std::invalid_argument("fusebench: the tail has too many inputs, steps or outputs");
  const auto number = [&](Ref ref) {
    return static_cast<unsigned char>(ref < 0 ? -1 - ref : expression.inputs + ref);
  };
  for (int i = 0; i < pass.step_count; ++i) {
    const Term& term = expression.steps[i];
    pass.steps[i] = {term.op, term.part, number(term.x), number(term.p), number(term.gradient)};
    pass.constants[i][0] = term.a;
    pass.constants[i][1] = term.b;
  }
  for (int i = 0; i < pass.output_count; ++i) pass.outputs[i].value = number(expression.outputs[i]);
  return pass;
}

std::string describe(const Expression& expression, bool starts_from_a_layer) {
  const auto name = [&](Ref ref) {
    if (ref == input_ref(0) && starts_from_a_layer) return std::string("y");
    return ref < 0 ? fmt::format("in{}", -1 - ref) : fmt::format("%{}", ref);
  };
  std::vector<std::string> steps;
  for (const Term& term : expression.steps) {
    std::vector<std::string> words;
    if (term.op != Op::Constant) words.push_back(name(term.x));
    if (traits(term.op).reads_parameter) words.push_back(name(term.p));
    if (term.a != 0 || term.b != 0 || words.empty()) words.push_back(fmt::format("{:.4g}", term.a));
    if (term.b != 0) words.push_back(fmt::format("{:.4g}", term.b));
    steps.push_back(fmt::format("{}({})", traits(term.op).name, fmt::join(words, ", ")));
  }
  return fmt::format("{}", fmt::join(steps, " "));
}

}  // namespace fusebench::epilogue
