#include "bench/worker/plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <stdexcept>

#include "bench/protocol/words.h"
#include "bench/worker/machine.h"
#include "reports/text.h"

namespace fusebench::worker {
namespace {

using Words = std::vector<std::string>;
using Cases = std::vector<CaseSpec>;

constexpr size_t kMostCases = 100'000;

Words or_default(const Words& given, std::string_view otherwise) {
  return given.empty() ? Words{std::string(otherwise)} : given;
}

// Replaces each case by one copy for each of the values that `values_for` gives it.
void expand(Cases& cases, auto values_for, auto assign) {
  Cases expanded;
  for (const CaseSpec& partial : cases) {
    for (const auto& value : values_for(partial)) assign(expanded.emplace_back(partial), value);
    if (expanded.size() > kMostCases) {
      throw std::invalid_argument("these flags make more than " + std::to_string(kMostCases) + " cases");
    }
  }
  cases = std::move(expanded);
}

void expand_field(Cases& cases, std::string CaseSpec::*field, auto values_for) {
  expand(cases, values_for, [field](CaseSpec& partial, const std::string& value) { partial.*field = value; });
}

void require_known(const std::string& flag, const std::string& name, const std::set<std::string>& known) {
  if (known.contains(name)) return;
  throw std::invalid_argument(flag + ": no model has '" + name +
                              "'; they have: " + join({known.begin(), known.end()}, ", "));
}

void require_sizes(const SetValues& values) {
  const Sizes sizes = sizes_among(values);
  for (const auto& [name, value] : values) {
    if (sizes.contains(name)) continue;
    throw std::invalid_argument(
        fmt::format("--set={}: '{}' is not a whole number from 0, as a C++ model's sizes are", name, value));
  }
}

void check_names(const Registry& registry, const Options& options) {
  std::set<std::string> shapes;
  std::set<std::string> sizes;
  for (const Model& model : registry.models()) {
    for (const Shape& shape : model.shapes) {
      shapes.insert(shape.name);
      if (!shape.group.empty()) shapes.insert(shape.group);
      for (const auto& [name, value] : shape.sizes) sizes.insert(name);
    }
  }
  for (const std::string& shape : options.shapes) require_known("--shapes", shape, shapes);
  for (const Sweep& sweep : options.sweeps) {
    for (const auto& [name, value] : sweep.front()) require_known("--set", name, sizes);
    if (options.problem.empty()) std::ranges::for_each(sweep, require_sizes);
  }
}

Words shapes_for(const Model& model, const std::string& device, const Words& asked) {
  if (asked.empty()) {
    const std::string usual = device == "cuda" ? "documented" : "small";
    return {find_shape(model, usual) != nullptr || model.shapes.empty() ? usual : model.shapes.front().name};
  }
  Words shapes;
  for (const std::string& name : asked) {
    for (const Shape& shape : model.shapes) {
      if (shape.name == name || shape.group == name) add_once(shapes, shape.name);
    }
  }
  return shapes;
}

// A model takes only the names that it has, so one with none of them keeps its one case.
void expand_sweep(Cases& cases, const Registry& registry, const Sweep& sweep) {
  const auto steps_for = [&](const CaseSpec& partial) {
    const Shape* shape = find_shape(registry.model(partial.model), partial.shape);
    Sweep steps;
    for (SetValues step : sweep) {
      std::erase_if(
          step, [&](const auto& value) { return shape == nullptr || !shape->sizes.contains(value.first); });
      add_once(steps, step);
    }
    return steps;
  };
  expand(cases, steps_for,
         [](CaseSpec& partial, const SetValues& step) { partial.set.insert(step.begin(), step.end()); });
}

Precision usual_precision(const Model& model, const CaseSpec& spec) {
  const Precision precision = default_precision(model, device_of(spec).type());
  return precision == Precision::tf32 && why_not_on_gpu(precision) ? Precision::fp32 : precision;
}

bool takes(const Candidate& candidate, const CaseSpec& spec, const Model& model) {
  return (candidate.has_gradients || spec.pass == "forward") &&
         candidate.supports(device_of(spec).type(), precision_of(spec, model));
}

Words candidates_for(const CaseSpec& partial, const Registry& registry, size_t builtin_candidates) {
  Words names;
  for (size_t i = 0; i < registry.candidates().size(); ++i) {
    const Candidate& candidate = registry.candidates()[i];
    if (candidate.model != partial.model) continue;
    if (i >= builtin_candidates || takes(candidate, partial, registry.model(partial.model)))
      names.push_back(candidate.name);
  }
  return names;
}

}  // namespace

Cases plan_cases(const Registry& registry, size_t builtin_candidates, const Options& options) {
  if (options.case_id.empty()) check_names(registry, options);
  Cases cases;
  for (const Model& model : registry.models()) cases.push_back({.model = model.name});
  using Partial = const CaseSpec&;
  expand_field(cases, &CaseSpec::device, [&](Partial) { return options.devices; });
  expand_field(cases, &CaseSpec::shape, [&](Partial partial) {
    return shapes_for(registry.model(partial.model), partial.device, options.shapes);
  });
  for (const Sweep& sweep : options.sweeps) expand_sweep(cases, registry, sweep);
  expand_field(cases, &CaseSpec::cache,
               [&](Partial partial) { return or_default(options.caches, usual_cache(partial.device)); });
  expand_field(cases, &CaseSpec::precision, [&](Partial partial) {
    return or_default(options.precisions, name_of(usual_precision(registry.model(partial.model), partial)));
  });
  for (CaseSpec& spec : cases)
    spec.keeps_dtypes = options.precisions.empty() || spec.precision == kOutOfTheBox;
  const std::string baseline = options.baseline == kTorchCompile
                                   ? options.baseline
                                   : std::filesystem::path(options.baseline).stem().string();
  for (CaseSpec& spec : cases) spec.baseline = baseline;
  expand_field(cases, &CaseSpec::pass, [&](Partial) { return or_default(options.passes, "forward"); });
  expand_field(cases, &CaseSpec::candidate,
               [&](Partial partial) { return candidates_for(partial, registry, builtin_candidates); });
  return cases;
}

Precision precision_of(const CaseSpec& spec, const Model& model) {
  return spec.precision == kOutOfTheBox ? usual_precision(model, spec) : parse_precision(spec.precision);
}

c10::Device device_of(const CaseSpec& spec) {
  return spec.device == "cuda" ? c10::Device(c10::kCUDA, 0) : c10::Device(c10::kCPU);
}

}  // namespace fusebench::worker
