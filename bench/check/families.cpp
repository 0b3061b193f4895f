#include "bench/check/families.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace fusebench::check {
namespace {

Precision precision_of(Examiner& examiner) { return examiner.reference().subject().precision; }

bool all_equal(const Tensors& a, const Tensors& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), [](const at::Tensor& x, const at::Tensor& y) {
    return x.sizes() == y.sizes() && x.dtype() == y.dtype() && x.device() == y.device() && x.equal(y);
  });
}

// Such inputs are the reason why the usual rule accepts `return x` as hardtanh.
void warn_if_own_inputs_are_weak(Examiner& examiner, const Trial& own) {
  Reference& reference = examiner.reference();
  const Problem problem = reference.problem_with(examiner.reduced_rows());
  const Tensors arguments = make_arguments(problem, reference.tensor_options(), own.recipe);
  const Tensors outputs = reference.run(arguments);
  const auto warn = [&](const std::string& why) {
    examiner.logbook().note("own",
                            "the model's own inputs cannot tell implementations apart: the output " + why);
  };
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (all_equal(outputs, {arguments[i]})) return warn("equals " + problem.arguments[i].name);
  }
  const auto is_constant = [](const at::Tensor& output) {
    return output.numel() > 1 && output.min().equal(output.max());
  };
  if (std::all_of(outputs.begin(), outputs.end(), is_constant)) return warn("is constant");
  if (std::none_of(problem.arguments.begin(), problem.arguments.end(), is_varied)) return;
  InputVariation().apply(problem, arguments, ~own.recipe.seed);
  if (!reference.returns_alias() && all_equal(outputs, reference.run(arguments))) warn("ignores the input");
}

// Runs one trial for each of 2^exponent, until one fails.
void check_magnitudes(Examiner& examiner, const std::string& check, const std::vector<int>& exponents) {
  for (const int exponent : exponents) {
    if (!examiner.logbook().wants(check) || examiner.logbook().has_finding(check)) return;
    // The largest exponents stand for the end of the dtype's range, which no rounding may pass.
    const auto scale = static_cast<float>(std::ldexp(0.99, exponent));
    Trial trial = examiner.make_trial(check, fmt::format("on inputs up to {:.2g} in size", scale),
                                      Pattern{.kind = Pattern::centred, .scale = scale});
    if (std::abs(exponent) <= 10) trial.gradients = usual_gradients(examiner);
    if (exponent == exponents.back()) return examiner.run_at_both_sizes(trial);
    examiner.run(trial);
  }
}

// Squares and cubes of inputs stay in range, unless there is no sum in which they could overflow or vanish.
void check_large_and_tiny(Examiner& examiner) {
  const bool is_fp16 = precision_of(examiner) == Precision::fp16;
  std::vector<int> large = is_fp16 ? std::vector{5, 8} : std::vector{5, 8, 40};
  std::vector<int> tiny = is_fp16 ? std::vector{-6, -12} : std::vector{-10, -30};
  if (examiner.reference().is_pointwise()) {
    large.push_back(is_fp16 ? 16 : 128);
    if (!is_fp16) tiny.push_back(-100);
  }
  check_magnitudes(examiner, "large", large);
  check_magnitudes(examiner, "tiny", tiny);
}

// A maximum that starts from zero, or from -1e9, is right as long as a greater value comes along.
void check_negative(Examiner& examiner, const std::string& check, float scale) {
  if (!examiner.logbook().wants(check) || examiner.logbook().has_finding(check)) return;
  if (examiner.reference().is_pointwise()) return;
  examiner.run(examiner.make_trial(check, fmt::format("on negative inputs down to {:.2g}", -scale),
                                   Pattern{.scale = -scale / 2, .offset = -scale / 2}));
}

// Rows of very different magnitude side by side, each spanning 16 binary orders itself.
void check_wide(Examiner& examiner) {
  if (!examiner.logbook().wants("wide")) return;
  Trial trial =
      examiner.make_trial("wide", "on inputs of widely different magnitudes", Pattern{.kind = Pattern::wide});
  std::vector exponents{-6, 30, -24, 10};
  // With no sum to overflow, these fill in the rest of the range, as far as there are rows for them.
  if (examiner.reference().is_pointwise() && examiner.reference().rows() > 1) {
    exponents.insert(exponents.end(), {18, -16, 46, 62, 78, 94, 110, -40, -56, -72, -88, -104});
  }
  if (precision_of(examiner) == Precision::fp16) exponents = {-8, 0};
  for (const int exponent : exponents) trial.recipe.bands.push_back(std::ldexp(1, exponent));
  examiner.run_at_both_sizes(trial);
}

void check_boundary(Examiner& examiner) {
  if (!examiner.logbook().wants("boundary")) return;
  const Precision precision = precision_of(examiner);
  const float step = precision == Precision::fp16   ? 0x1p-10F
                     : precision == Precision::bf16 ? 0x1p-7F
                                                    : 0x1p-23F;
  examiner.run_at_both_sizes(examiner.make_trial("boundary", "on round values and their neighbours",
                                                 Pattern{.kind = Pattern::boundary, .step = step}));
}

// Few and small multiples of 1/2 make every sum exact in any order and precision, and often land on a kink.
void check_ties(Examiner& examiner) {
  if (usual_gradients(examiner) == Gradients::none) return;
  const Reference& reference = examiner.reference();
  const auto& arguments = reference.problem().arguments;
  const auto can_be_exact = [](const TensorSpec& spec) {
    return spec.role == Role::input || is_drawn_parameter(spec);
  };
  if (!reference.is_pointwise() && !std::all_of(arguments.begin(), arguments.end(), can_be_exact)) return;

  const Pattern inputs{.kind = Pattern::halves,
                       .step = reference.is_pointwise() ? 6.0F : 2.0F,
                       .density = static_cast<float>(std::min(0.9, 3 / reference.fan_in()))};
  Trial trial = examiner.make_trial("gradient", "on exact inputs that hit ties", inputs);
  trial.recipe.parameters = Pattern{.kind = Pattern::halves, .step = 1, .density = 0.7F};
  trial.gradients = Gradients::at_ties;
  if (examiner.has_room()) trial.rows = reference.rows();
  examiner.run(trial);
}

}  // namespace

Gradients usual_gradients(Examiner& examiner) {
  const bool wanted = examiner.reference().subject().backward && examiner.logbook().wants("gradient");
  return wanted ? Gradients::away_from_kinks : Gradients::none;
}

Pattern non_finite_inputs(const Reference& reference) {
  return {.kind = Pattern::special,
          .scale = kSignedInputs.scale,
          .density = static_cast<float>(std::min(0.125, 0.7 / reference.fan_in()))};
}

void check_timed_size(Examiner& examiner) {
  Logbook& logbook = examiner.logbook();
  auto& error = logbook.verdict().error;
  const auto run = [&](Trial trial) {
    trial.rows = examiner.reference().rows();
    trial.gradients = usual_gradients(examiner);
    const std::optional<Accuracy> accuracy = examiner.run(trial);
    if (accuracy && !error) error = accuracy->error;
  };
  if (logbook.wants("own")) {
    const Trial own = examiner.make_trial("own", "on the model's own inputs", std::nullopt);
    run(own);
    warn_if_own_inputs_are_weak(examiner, own);
  }
  // The model's own inputs may not bring out a fault of conduct.
  const auto needs = {"signed", "unwritten", "bounds", "mutation", "alias", "gradient"};
  const bool needed =
      std::any_of(needs.begin(), needs.end(), [&](const char* check) { return logbook.wants(check); });
  if ((needed || !error) && !logbook.has_finding("output"))
    run(examiner.make_trial("signed", "on signed inputs", kSignedInputs));
  if (error && error->reference > 0.1) {
    logbook.note("own",
                 fmt::format("the reference itself is off by {:.2g} of the oracle, so accuracy says little",
                             error->reference));
  }
}

void check_value_families(Examiner& examiner) {
  check_negative(examiner, "signed", kSignedInputs.scale);
  check_large_and_tiny(examiner);
  if (precision_of(examiner) != Precision::fp16) check_negative(examiner, "large", 0x1p40F);
  check_wide(examiner);
  check_boundary(examiner);
  if (examiner.logbook().wants("nonfinite")) {
    examiner.run_at_both_sizes(examiner.make_trial("nonfinite",
                                                   "on inputs with NaN, infinities and signed zeros",
                                                   non_finite_inputs(examiner.reference())));
  }
  check_ties(examiner);
}

}  // namespace fusebench::check
