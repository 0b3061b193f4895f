// Making a problem's arguments, each within its domain.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "bench/check/inputs/domain.h"
#include "bench/check/inputs/draw.h"

namespace fusebench::check {

enum class ParameterValues {
  initial,
  usual,  // initial, but trained where that is all 1, all 0 or nearly 0, which would hide a part of the model
  trained,
};

// Determines every value: the same recipe always gives the same arguments.
struct Recipe {
  uint64_t seed = 0;
  std::optional<Pattern> inputs;  // of the real inputs, in place of the problem's own values
  bool as_given = false;          // own values are the given tensors themselves, not another draw
  bool flips_signs = false;       // of half of the elements of the real inputs, if their range allows
  std::vector<double> bands;  // if any, equal shares of each real input's first dimension are scaled by these
  std::function<void(const Tensors& arguments)> plant;  // then sets single elements of inputs

  uint64_t parameter_seed = 0;
  ParameterValues parameter_values = ParameterValues::initial;
  std::optional<size_t> only_trained;  // the one argument that is trained
  std::optional<Pattern> parameters;   // of those that have no given value
};

// For one problem, at any number of rows.
class ArgumentSource {
 public:
  // Real arguments get the dtype of `options`, except given ones if `keeps_dtypes`. Throws Uncheckable.
  ArgumentSource(const Problem& problem, const at::TensorOptions& options, bool keeps_dtypes = false);

  const Domain& domain(size_t index) const { return domains_[index]; }
  Domain& domain(size_t index) { return domains_[index]; }
  at::ScalarType dtype(size_t index) const { return dtypes_[index]; }

  // The indices of the inputs of that kind, and of the parameters that training changes.
  std::vector<size_t> inputs_of(Domain::Kind kind) const;
  std::vector<size_t> varied_parameters() const;

  // Whether any argument could be an index into the rows of another.
  bool has_integers() const;

  // For a reference that takes no other signs in its parameters.
  void keep_parameters_signs() { keeps_signs_ = true; }
  bool keeps_parameters_signs() const { return keeps_signs_; }

  // In guarded memory, on the source's device unless another is given.
  Tensors make(const Problem& problem, const Recipe& recipe, std::optional<c10::Device> device = {}) const;

  // Gives the arguments of that role new values in place. Their versions stay, so that a cache which trusts
  // those goes stale. It synchronises only for given inputs.
  void refill(const Tensors& values, const Problem& problem, const Recipe& recipe, Role role) const;

  // Gives the inputs other values like the problem's own, as quickly as it can.
  void vary_inputs(const Tensors& values, const Problem& problem, uint64_t seed) const;

 private:
  bool needs_own_values(size_t index) const;
  at::Tensor own_values(const Problem& problem, size_t index, const Tensors& fresh,
                        const Recipe& recipe) const;
  void fill_input(const at::Tensor& input, const Problem& problem, size_t index, const Tensors& fresh,
                  const Recipe& recipe) const;
  void fill_parameter(const at::Tensor& parameter, const TensorSpec& spec, size_t index,
                      const Recipe& recipe) const;

  c10::Device device_;
  std::vector<Domain> domains_;
  std::vector<Role> roles_;
  std::vector<at::ScalarType> dtypes_;
  bool keeps_signs_ = false;
};

}  // namespace fusebench::check
