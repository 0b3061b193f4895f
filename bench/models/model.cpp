#include "bench/models/model.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <stdexcept>

namespace fusebench {
namespace {

constexpr std::array<std::string_view, 4> kPrecisionNames{"fp32", "tf32", "fp16", "bf16"};

// Where the model itself uses zero, as for a padding, zero makes sense.
int64_t least_value(const Model& model, const std::string& size) {
  int64_t least = 1;
  for (const Shape& shape : model.shapes) {
    if (shape.sizes.contains(size)) least = std::min(least, shape.sizes.at(size));
  }
  return least;
}

}  // namespace

std::string_view name_of(Precision precision) { return kPrecisionNames.at(static_cast<size_t>(precision)); }

Precision parse_precision(std::string_view name) {
  const auto* found = std::find(kPrecisionNames.begin(), kPrecisionNames.end(), name);
  if (found == kPrecisionNames.end()) {
    throw std::invalid_argument(
        fmt::format("no precision is named '{}': use fp32, tf32, fp16 or bf16", name));
  }
  return static_cast<Precision>(found - kPrecisionNames.begin());
}

c10::ScalarType dtype_of(Precision precision) {
  if (precision == Precision::fp16) return c10::kHalf;
  return precision == Precision::bf16 ? c10::kBFloat16 : c10::kFloat;
}

const Shape* find_shape(const Model& model, const std::string& name) {
  const auto found = std::find_if(model.shapes.begin(), model.shapes.end(),
                                  [&](const Shape& shape) { return shape.name == name; });
  return found == model.shapes.end() ? nullptr : &*found;
}

Problem make_problem(const Model& model, const std::string& shape, const Sizes& overrides) {
  const Shape* found = find_shape(model, shape);
  if (found == nullptr) throw std::invalid_argument(fmt::format("{} has no shape '{}'", model.name, shape));
  Sizes sizes = found->sizes;
  for (const auto& [name, value] : overrides) {
    if (!sizes.contains(name)) {
      std::string known;
      for (const auto& size : sizes) known += " " + size.first;
      throw std::invalid_argument(fmt::format("{} has no size '{}'; it has:{}", model.name, name, known));
    }
    const int64_t least = least_value(model, name);
    if (value < least) {
      throw std::invalid_argument(
          fmt::format("{}: {} is {}, but must be at least {}", model.name, name, value, least));
    }
    sizes[name] = value;
  }
  Problem problem = model.problem(sizes);
  problem.sizes = sizes;
  return problem;
}

double least_bytes(const Problem& problem, Precision precision) {
  return problem.elements * static_cast<double>(c10::elementSize(dtype_of(precision)));
}

Precision default_precision(const Model& model, c10::DeviceType device) {
  return device == c10::kCUDA ? model.cuda_precision : Precision::fp32;
}

}  // namespace fusebench
