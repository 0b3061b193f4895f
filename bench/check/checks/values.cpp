// The checks on unusual values of the real inputs.
#include "bench/check/checks/values.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "bench/check/checks/losses.h"

namespace fusebench::check {
namespace {

// Runs one trial for each of 2^exponent, until one fails.
void check_magnitudes(TrialRunner& runner, CheckName check, const std::vector<int>& exponents) {
  for (const int exponent : exponents) {
    // The largest exponents stand for the end of the dtype's range, which no rounding may pass.
    const auto scale = static_cast<float>(std::ldexp(0.99, exponent));
    Trial trial = runner.make_trial(check, fmt::format("on inputs up to {:.2g} in size", scale),
                                    Pattern{.kind = Pattern::centred, .scale = scale});
    trial.magnification = scale;
    if (std::abs(exponent) <= 10) trial.gradients = runner.usual_gradients();
    if (exponent == exponents.back()) return runner.run_at_both_sizes(trial);
    runner.run(trial);
  }
}

// The real inputs that are not empty, and for whose domain `allows` holds.
std::vector<size_t> real_inputs(TrialRunner& runner, bool (*allows)(const Domain&)) {
  std::vector<size_t> inputs = runner.source().inputs_of(Domain::real);
  std::erase_if(inputs, [&](size_t i) {
    const at::IntArrayRef sizes = runner.reference().problem().arguments[i].shape();
    return !allows(runner.source().domain(i)) || std::ranges::count(sizes, 0) > 0;
  });
  return inputs;
}

std::vector<size_t> non_finite_inputs(TrialRunner& runner) {
  return real_inputs(runner, [](const Domain& domain) { return domain.takes_non_finite; });
}

// A zero that is part of the problem stays.
void plant(const at::Tensor& elements, const Domain& domain, double value) {
  if (domain.has_zeros) {
    elements.masked_fill_(elements.ne(0), value);
  } else {
    elements.fill_(value);
  }
}

void check_part_of_input(TrialRunner& runner, size_t input, const std::string& circumstance,
                         at::Tensor (*part_of)(const at::Tensor&), double value) {
  const std::string& name = runner.reference().problem().arguments[input].name;
  Trial trial = runner.make_timed_size_trial("nonfinite", circumstance + " of " + name, kSignedInputs);
  trial.has_non_finite = true;
  trial.recipe.plant = [=, &domain = runner.source().domain(input)](const Tensors& arguments) {
    plant(part_of(arguments[input]), domain, value);
  };
  runner.run(trial);
}

at::Tensor middle_of_last_row(const at::Tensor& input) {
  const at::Tensor line = line_at(input, input.numel() - 1);
  return line[line.size(0) / 2];
}

at::Tensor first_row_but_its_end(const at::Tensor& input) { return line_at(input, 0).slice(0, 0, -1); }

// Kernels take slow paths for such values, which in rows that no sample holds would only cost time.
void keep_unjudged_rows_finite(TrialRunner& runner, const Tensors& arguments,
                               const std::vector<size_t>& inputs) {
  const Reference& reference = runner.reference();
  const int64_t unjudged = reference.rows_of(arguments) - 2 * reference.slice_rows();
  if (reference.rows_of(arguments) == runner.reduced_rows() || unjudged <= 0) return;
  for (const size_t i : inputs) {
    if (reference.value_is_batched(i) && !runner.source().domain(i).is_bounded())
      arguments[i].narrow(0, reference.slice_rows(), unjudged).nan_to_num_(1, 1, -1);
  }
}

}  // namespace

void add_non_finite_values(TrialRunner& runner, Trial& trial) {
  trial.has_non_finite = true;
  trial.recipe.inputs = {.kind = Pattern::special,
                         .scale = kSignedInputs.scale,
                         .density = static_cast<float>(std::min(0.125, 0.7 / runner.reference().fan_in()))};
  // However sparse the pattern, each kind of non-finite value is there, also where tail loops work.
  const double infinity = trial.recipe.seed % 2 == 0 ? HUGE_VAL : -HUGE_VAL;
  trial.recipe.plant = [&source = runner.source(), inputs = non_finite_inputs(runner),
                        infinity](const Tensors& arguments) {
    for (const size_t i : inputs) {
      const Domain& domain = source.domain(i);
      const int64_t count = arguments[i].numel();
      if (count < 8) continue;
      for (const auto& [place, value] :
           {std::pair{int64_t{0}, infinity}, {count / 2, -infinity}, {count - 1, NAN}}) {
        if (!(value < domain.range.low || value > domain.range.high))
          plant(element_at(arguments[i], place), domain, value);
      }
    }
  };
}

// Squares and cubes of inputs stay in range, unless there is no sum in which they could overflow or vanish.
void check_large(TrialRunner& runner) {
  const bool has_fp16 = runner.reference().has_fp16();
  const bool is_pointwise = runner.reference().is_pointwise();
  std::vector<int> exponents = has_fp16 ? std::vector{5, 8} : std::vector{5, 8, 40};
  if (is_pointwise) exponents.push_back(has_fp16 ? 16 : 128);
  check_magnitudes(runner, "large", exponents);
  // A maximum that starts from -1e9, or in fp16 from -1e4, is right as long as a greater value comes along.
  const float scale = has_fp16 ? 0x1p15F : 0x1p40F;
  if (is_pointwise || (has_fp16 && runner.reference().problem().flops > 0)) return;
  runner.run(runner.make_trial("large", fmt::format("on negative inputs down to {:.2g}", -scale),
                               Pattern{.scale = -scale / 2, .offset = -scale / 2}));
}

void check_tiny(TrialRunner& runner) {
  const bool has_fp16 = runner.reference().has_fp16();
  std::vector<int> exponents = has_fp16 ? std::vector{-6, -12} : std::vector{-10, -30};
  if (runner.reference().is_pointwise() && !has_fp16) exponents.push_back(-100);
  check_magnitudes(runner, "tiny", exponents);
}

// Rows of very different magnitude side by side, each spanning 16 binary orders itself.
void check_wide(TrialRunner& runner) {
  Trial trial =
      runner.make_trial("wide", "on inputs of widely different magnitudes", Pattern{.kind = Pattern::wide});
  std::vector exponents{-6, 30, -24, 10};
  // With no sum to overflow, these fill in the rest of the range, as far as there are rows for them.
  if (runner.reference().is_pointwise() && runner.reference().rows() > 1) {
    exponents.insert(exponents.end(), {18, -16, 46, 62, 78, 94, 110, -40, -56, -72, -88, -104});
  }
  if (runner.reference().has_fp16()) exponents = {-8, 0};
  for (const int exponent : exponents) trial.recipe.bands.push_back(std::ldexp(1, exponent));
  runner.run_at_both_sizes(trial);
}

void check_boundary(TrialRunner& runner) {
  const Arithmetic arithmetic = runner.reference().arithmetic();
  const auto step = static_cast<float>(
      std::ldexp(1, arithmetic >= Arithmetic::fp16 ? 1 - significant_bits(arithmetic) : -23));
  runner.run_at_both_sizes(runner.make_trial("boundary", "on round values and their neighbours",
                                             Pattern{.kind = Pattern::boundary, .step = step}));
}

// The mean takes up about half of the bits, so E[x^2] - E[x]^2 keeps none where two passes keep the other
// half.
void check_offset(TrialRunner& runner) {
  if (runner.reference().is_pointwise()) return;
  const auto mean = static_cast<float>(
      std::ldexp(1, std::min((significant_bits(runner.reference().arithmetic()) - 1) / 2, 20)));
  runner.run_at_both_sizes(
      runner.make_trial("offset", fmt::format("on inputs with a mean of {:g} and a spread of 1", mean),
                        Pattern{.kind = Pattern::normal, .offset = mean}));
}

// A spike weighs as much as all the rest of the longest sum, so a sum that drops it is off by half.
void check_spikes(TrialRunner& runner) {
  const Reference& reference = runner.reference();
  const std::vector<size_t> inputs =
      real_inputs(runner, [](const Domain& domain) { return domain.is_scalable(); });
  if (reference.is_pointwise() || inputs.empty()) return;
  const double height = std::clamp(reference.fan_in(), 64.0, reference.has_fp16() ? 0x1p7 : 0x1p30);
  for (const bool at_the_ends : {true, false}) {
    Trial trial = runner.make_timed_size_trial(
        "spikes",
        fmt::format("with spikes of {:.3g} {}", height,
                    at_the_ends ? "in the first and the last element" : "inside some rows"),
        Pattern{.kind = Pattern::centred});
    trial.recipe.plant = [&, seed = trial.recipe.seed](const Tensors& arguments) {
      for (size_t n = 0; n < inputs.size(); ++n) {
        const at::Tensor& input = arguments[inputs[n]];
        const Domain& domain = runner.source().domain(inputs[n]);
        // Another height in each input, or a difference would lose them.
        const double spike = (domain.range.high > 0 ? height : -height) / static_cast<double>(n + 1);
        if (at_the_ends) {
          plant(element_at(input, 0), domain, 0.75 * spike);
          plant(element_at(input, input.numel() - 1), domain, spike);
          continue;
        }
        // In the first and the last rows, which a sample of the outputs holds.
        const int64_t length = line_at(input, 0).size(0);
        for (int64_t row = 0; row < std::min<int64_t>(input.numel() / length, 8); ++row) {
          const at::Tensor line =
              line_at(input, row % 2 == 0 ? row / 2 * length : input.numel() - 1 - row / 2 * length);
          plant(line[row == 0 ? length - 1 : static_cast<int64_t>(mix(seed, row) % length)], domain, spike);
        }
      }
    };
    runner.run(trial);
  }
}

void check_nonfinite(TrialRunner& runner) {
  constexpr size_t kMostInputs = 4;
  const std::vector<size_t> inputs = non_finite_inputs(runner);
  if (inputs.empty()) return;
  Trial trial =
      runner.make_trial("nonfinite", "on inputs with NaN, infinities and signed zeros", std::nullopt);
  add_non_finite_values(runner, trial);
  trial.recipe.plant = [&, plant_everywhere = trial.recipe.plant](const Tensors& arguments) {
    plant_everywhere(arguments);
    keep_unjudged_rows_finite(runner, arguments, inputs);
  };
  runner.run_at_both_sizes(trial);
  if (runner.reference().is_pointwise()) return;
  // A loss may well be written with 0 times -inf, where the reference's is not.
  const bool may_be_masked =
      runner.reference().miniature().takes_logits() && !returns_a_loss(runner.reference());
  for (size_t n = 0; n < std::min(inputs.size(), kMostInputs); ++n) {
    // Alone, since an infinity beside it would make the result NaN whether or not it is swallowed.
    check_part_of_input(runner, inputs[n], "with one NaN in the middle of a row", middle_of_last_row, NAN);
    // As left padding does. A blocked softmax then starts with a maximum of -inf, and must not subtract it.
    if (may_be_masked && !runner.source().domain(inputs[n]).is_bounded())
      check_part_of_input(runner, inputs[n], "with -inf in all but the end of a row", first_row_but_its_end,
                          -HUGE_VAL);
  }
}

// Few and small multiples of 1/2 make every sum exact in any order and precision, and often land on a kink.
void check_gradient_at_ties(TrialRunner& runner) {
  const Reference& reference = runner.reference();
  const auto can_be_exact = [](const TensorSpec& spec) {
    return spec.role == Role::input || !spec.value.defined();
  };
  if (!reference.is_pointwise() && !std::ranges::all_of(reference.problem().arguments, can_be_exact)) return;

  const Pattern inputs{.kind = Pattern::halves,
                       .step = reference.is_pointwise() ? 6.0F : 2.0F,
                       .density = static_cast<float>(std::min(0.9, 3 / reference.fan_in()))};
  Trial trial = runner.make_trial("gradient", "on exact inputs that hit ties", inputs);
  trial.grade = Grade::robust;
  trial.recipe.parameters = Pattern{.kind = Pattern::halves, .step = 1, .density = 0.7F};
  trial.gradients = Gradients::at_ties;
  if (runner.has_room()) trial.rows = reference.rows();
  runner.run(trial);
}

}  // namespace fusebench::check
