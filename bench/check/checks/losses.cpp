#include "bench/check/checks/losses.h"

#include <ATen/ops/logspace.h>
#include <ATen/ops/ones.h>
#include <c10/util/accumulate.h>

#include <algorithm>
#include <cmath>

#include "bench/check/device/dtypes.h"

namespace fusebench::check {
namespace {

bool is_a_loss(const Reference::Output& output) {
  return is_real(output.dtype) && !output.argument && c10::multiply_integers(output.sizes) == 1;
}

// One for each argument, or none if the reference cannot be differentiated.
Tensors gradients_of_losses(TrialRunner& runner, const Trial& trial) {
  Reference& reference = runner.reference();
  try {
    Tensors values = runner.make_values(trial, trial.rows);
    for (const Reference::Output& output : reference.outputs()) {
      const auto options = at::TensorOptions(reference.subject().device).dtype(output.dtype);
      values.push_back(is_a_loss(output) ? at::ones(output.sizes, options) : at::Tensor());
    }
    const Tensors results = reference.run(values);
    return {results.begin() + std::ssize(reference.outputs()), results.end()};
  } catch (const ReferenceFailure&) {
    return {};
  }
}

// A step along the gradient ties the inputs to their labels, whichever those are. It goes uphill, since a
// small loss is the difference of large terms.
void step_uphill(const at::Tensor& input, const at::Tensor& gradient) {
  constexpr double kLongestStep = 8;  // so that float16 still holds the exponential of every input
  const at::Tensor steepest = gradient.abs().max();
  if (std::isnormal(steepest.item<double>())) input.add_(gradient.div(steepest), kLongestStep);
}

// So that no part of the input stands for the whole.
void shrink_toward_the_start(const at::Tensor& input) {
  constexpr double kBinaryOrders = 3;  // from the first element to the last
  for (int64_t dim = 0; dim < input.dim(); ++dim) {
    input.movedim(dim, -1).mul_(at::logspace(-kBinaryOrders / static_cast<double>(input.dim()), 0,
                                             input.size(dim), 2, input.options().dtype(at::kFloat)));
  }
}

}  // namespace

bool returns_a_loss(const Reference& reference) {
  return std::ranges::any_of(reference.outputs(), is_a_loss);
}

void run_trial_for_a_loss(TrialRunner& runner) {
  if (!returns_a_loss(runner.reference())) return;
  Trial trial = runner.make_timed_size_trial("signed", "on uneven inputs that were moved to raise the result",
                                             Pattern{.kind = Pattern::centred, .scale = 2});
  const Tensors gradients = gradients_of_losses(runner, trial);
  trial.recipe.plant = [&](const Tensors& arguments) {
    for (const size_t i : runner.source().inputs_of(Domain::real)) {
      const Domain& domain = runner.source().domain(i);
      if (arguments[i].numel() == 0 || domain.range.low > 0 || domain.range.high < 0) continue;
      if (!gradients.empty() && !domain.is_bounded() && !domain.has_zeros)
        step_uphill(arguments[i], gradients[i].to_dense());
      shrink_toward_the_start(arguments[i]);
    }
  };
  runner.run(trial);
}

}  // namespace fusebench::check
