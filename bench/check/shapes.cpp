#include "bench/check/shapes.h"

#include <fmt/format.h>

#include <algorithm>

#include "bench/check/families.h"
#include "bench/check/passes.h"

namespace fusebench::check {
namespace {

std::string text_of(const Sizes& sizes) {
  std::string text;
  for (const auto& [name, size] : sizes) text += fmt::format("{}{}={}", text.empty() ? "" : " ", name, size);
  return text;
}

void run_refusable(Examiner& examiner, Trial trial, int64_t rows) {
  if (examiner.logbook().has_finding(trial.check)) return;
  trial.rows = rows;
  trial.may_refuse = true;
  examiner.run(trial);
}

void run_signed(Examiner& examiner, const std::string& circumstance, int64_t rows) {
  Trial trial = examiner.make_trial("ragged", circumstance, kSignedInputs);
  trial.gradients = usual_gradients(examiner);
  run_refusable(examiner, trial, rows);
}

// The largest odd batch that is at most one more than the reduced one, and no more than `limit`.
int64_t odd_rows(const Examiner& examiner, int64_t limit) {
  return (std::min(examiner.reduced_rows() + 1, limit) - 1) | 1;
}

void check_at_sizes(Examiner& timed, const Sizes& sizes) {
  const Subject& subject = timed.reference().subject();
  Logbook& logbook = timed.logbook();
  if (logbook.has_finding("ragged")) return;
  std::optional<Examiner> examiner;
  try {
    Problem problem = subject.model.problem(sizes);
    problem.sizes = sizes;
    examiner.emplace(subject, std::move(problem), logbook);
  } catch (const std::exception& error) {
    finish_work(subject.device);
    return logbook.note("ragged", fmt::format("not checked at {}: {}", text_of(sizes), first_line(error)));
  }
  const int64_t all = examiner->reference().rows();
  const int64_t rows = examiner->reduced_rows() == all ? all : odd_rows(*examiner, all);
  const std::string where = "at " + text_of(examiner->reference().problem_with(rows).sizes);
  run_signed(*examiner, where, rows);
  // A tail loop is other code than the main loop, and may treat a NaN differently.
  if (logbook.has_finding("nonfinite")) return;
  const Pattern inputs = non_finite_inputs(examiner->reference());
  run_refusable(*examiner, examiner->make_trial("ragged", where + " with NaN and infinities", inputs), rows);
}

// A kernel that chooses its method by size takes another at the ragged shape than at the timed one. Sizes
// under 16 stay, being more likely a stride or a number of groups than a length.
Sizes nearest_odd(Sizes sizes) {
  for (auto& [name, size] : sizes) size = size < 16 ? size : (size - 1) | 1;
  return sizes;
}

}  // namespace

void check_ragged_sizes(Examiner& examiner) {
  if (!examiner.logbook().wants("ragged")) return;
  const Model& model = examiner.reference().subject().model;
  const Problem& problem = examiner.reference().problem();
  if (can_resize(model, problem)) {
    if (const Shape* ragged = find_shape(model, "ragged")) check_at_sizes(examiner, ragged->sizes);
    const Sizes odd = nearest_odd(problem.sizes);
    if (odd != problem.sizes) check_at_sizes(examiner, odd);
  }
  const int64_t rows = examiner.reference().rows();
  if (rows < 2) return;
  const int64_t odd = odd_rows(examiner, rows - 1);
  if (odd > 1) run_signed(examiner, fmt::format("with a batch of {}", odd), odd);
  run_signed(examiner, "with a batch of 1", 1);
}

void check_layouts(Examiner& examiner) {
  if (!examiner.logbook().wants("layout")) return;
  const auto& arguments = examiner.reference().problem().arguments;
  // Unaligned comes last: on CUDA it is the one that can end in a fault.
  for (const auto& [layout, name] : {std::pair{Layout::channels_last, "channels-last"},
                                     {Layout::transposed, "transposed"},
                                     {Layout::strided, "strided"},
                                     {Layout::padded_rows, "row-padded"},
                                     {Layout::unaligned, "unaligned"}}) {
    const auto is_affected = [kind = layout](const TensorSpec& spec) {
      return is_varied(spec) && applies(kind, spec.shape());
    };
    if (std::none_of(arguments.begin(), arguments.end(), is_affected)) continue;
    Trial trial = examiner.make_trial("layout", fmt::format("on {} inputs", name), kSignedInputs);
    trial.layout = layout;
    trial.may_refuse = true;
    const bool is_permuted = layout == Layout::transposed || layout == Layout::channels_last;
    if (is_permuted) trial.gradients = usual_gradients(examiner);
    if (is_permuted || layout == Layout::unaligned) {
      examiner.run_at_both_sizes(trial);
    } else {
      run_refusable(examiner, trial, 0);
    }
  }
}

}  // namespace fusebench::check
