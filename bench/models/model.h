// What the harness knows about a model and about a candidate for it.
#pragma once

#include <ATen/core/Tensor.h>

#include <cmath>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "bench/models/precision.h"

namespace fusebench {

using Tensors = std::vector<at::Tensor>;

// Inputs and parameters in, outputs out. A reference must also take float64 tensors: that is the oracle.
using Forward = std::function<Tensors(const Tensors&)>;

// Named sizes, such as "batch", which --set overrides.
using Sizes = std::map<std::string, int64_t>;

struct Shape {
  std::string name;  // "documented", "small" or "ragged"
  Sizes sizes;
  std::string group;  // optional: a name under which --shapes takes several at once
};

// Inputs change with every trial and every timed call. Parameters, which include buffers, are a model's
// state.
enum class Role { input, parameter };

// Each value is offset + scale * a draw that is uniform in [0, 1) or standard normal.
struct Distribution {
  bool normal = false;
  double offset = 0;
  double scale = 1;
};

constexpr Distribution uniform(double low, double high) { return {.offset = low, .scale = high - low}; }
constexpr Distribution standard_normal() { return {.normal = true}; }
constexpr Distribution constant(double value) { return {.offset = value, .scale = 0}; }

// Both ends belong to it.
struct Range {
  double low = -HUGE_VAL;
  double high = HUGE_VAL;
};

struct TensorSpec {
  std::string name;
  std::vector<int64_t> sizes;
  Role role = Role::input;
  Distribution distribution;
  // If defined, this tensor stands in for `sizes` and `distribution`. It is copied to the case's device, and
  // cast only if --precision names a type. Its gradient is checked if it is an input, or if it requires one.
  at::Tensor value;
  // What the checker may give it, where that cannot be told from its values and the reference's refusals.
  std::optional<Range> range;
  bool fixed = false;          // no other values than its own
  bool channels_last = false;  // for four `sizes`; otherwise a drawn tensor is contiguous

  at::IntArrayRef shape() const { return value.defined() ? value.sizes() : at::IntArrayRef(sizes); }
  bool is_floating() const { return !value.defined() || value.is_floating_point(); }
};

// Inputs that the problem itself knows to be telling: one tensor for each argument whose role is `input`.
struct NamedTrial {
  std::string name;
  Tensors inputs;
};

// Why the candidate's output will not do beside the reference's, or nothing if it will. It may be given only
// some rows of the batch.
using OutputComparison = std::function<std::optional<std::string>(
    const Tensors& arguments, const at::Tensor& expected, const at::Tensor& got)>;

// A model at one shape.
struct Problem {
  Sizes sizes;
  std::vector<TensorSpec> arguments;
  // The least that one forward call must do. With no elements, the report takes both from the graph.
  double flops = 0;     // of matrix products and convolutions, two for each multiply-add
  double elements = 0;  // read or written, each counted once
  double bytes = 0;     // the same in the problem's own dtypes, if it gives tensors

  // Optional: other values for the given inputs, from the same source. One tensor for each argument up to the
  // last input, of its sizes and dtype; none if that cannot be done.
  std::function<Tensors(uint64_t seed)> draw_inputs;
  std::vector<NamedTrial> trials;
  std::map<size_t, OutputComparison> comparisons;  // by output, in place of the accuracy budget
};

struct Model {
  std::string name;
  std::vector<Shape> shapes;
  Precision cuda_precision = Precision::fp32;  // what PyTorch does out of the box; on a CPU always fp32
  // Throws std::invalid_argument, naming the size, where the sizes make no sense.
  std::function<Problem(const Sizes&)> problem;
  std::function<Forward(const Problem&)> reference;
  std::function<Forward(const Problem&)>
      oracle;  // optional: for float64 tensors, where the reference refuses them
};

// A function that is close to a model's, such as an approximation of it.
struct Variant {
  std::string difference;  // for the report
  Forward reference;
};

struct Candidate {
  std::string model;
  std::string name;
  // Called before any value exists, once for each set of sizes that the candidate is then given.
  std::function<Forward(const Problem&)> prepare;
  std::function<bool(c10::DeviceType, Precision)> supports = [](c10::DeviceType, Precision) { return true; };
  std::function<std::string()> engine;  // optional: names what computed this thread's latest call
  // Called after its calls, outside the timed region, to take back what they changed for the whole process.
  std::function<void()> undo_changes = [] {};
  bool needs_own_engines = false;     // it calls fusebench's ops, which have no CUDA code without nvcc
  std::function<std::string()> plan;  // optional: describes this thread's latest call

  // For built-in candidates. One without gradients has no backward cases.
  bool has_gradients = true;
  // What it is known to compute on a device in the model's place. It is checked against that, and still timed
  // against the model's reference.
  std::function<std::optional<Variant>(c10::DeviceType)> variant;
};

// The model's shape of that name, or null.
const Shape* find_shape(const Model& model, const std::string& name);

// The problem at the named shape with `overrides` applied. Throws std::invalid_argument for a shape or a size
// that the model lacks, and for sizes that make no sense.
Problem make_problem(const Model& model, const std::string& shape, const Sizes& overrides = {});

// The least bytes that one forward call moves.
double least_bytes(const Problem& problem, Precision precision);

Precision default_precision(const Model& model, c10::DeviceType device);

}  // namespace fusebench
