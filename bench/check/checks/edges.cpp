// Edge values that keep an input's meaning. Each goes into the first rows and the last, which the miniature
// can screen.
#include <ATen/TensorOperators.h>
#include <c10/util/accumulate.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "bench/check/trial_runner.h"

namespace fusebench::check {
namespace {

using Planter = std::function<void(const at::Tensor& input)>;

void run_edge(TrialRunner& runner, size_t input, const std::string& edge, const Planter& planter) {
  const std::string& name = runner.reference().problem().arguments[input].name;
  Trial trial = runner.make_timed_size_trial("edges", fmt::format("with {} in {}", edge, name), std::nullopt);
  trial.gradients = runner.usual_gradients();
  trial.recipe.plant = [&](const Tensors& arguments) { planter(arguments[input]); };
  runner.run(trial);
}

// So many lines or signs are not as they are by chance.
constexpr int64_t kTellingCount = 8;

bool is_one_hot(const at::Tensor& own) {
  const auto holds = [](const at::Tensor& lines) { return lines.eq(1).sum(-1).eq(1).all().item<bool>(); };
  // The sum copies a mask to 64 bits, which the first line spares most.
  return own.defined() && own.dim() > 1 && own.size(-1) > 1 && own.numel() >= kTellingCount * own.size(-1) &&
         holds(line_at(own, 0)) && holds(own);
}

bool are_signs(const at::Tensor& own) {
  return own.defined() && own.numel() >= kTellingCount && own.abs().eq(1).all().item<bool>();
}

void check_mask(TrialRunner& runner, size_t input) {
  if (is_one_hot(runner.reference().problem().arguments[input].value)) return;
  const auto [low, high] = runner.source().domain(input).seen;
  for (const double value : {low, high}) {
    run_edge(runner, input, fmt::format("rows that are all {:g}", value), [&](const at::Tensor& mask) {
      line_at(mask, 0).fill_(value);
      if (mask.dim() > 1 && mask.numel() > 2 * mask.size(-1)) line_at(mask, mask.numel() - 1).fill_(value);
    });
  }
  // As left padding does, which leaves a blocked kernel's first blocks empty.
  for (const double value : {low, high}) {
    run_edge(
        runner, input, fmt::format("a row that is {:g} but for its end", value),
        [&](const at::Tensor& mask) { line_at(mask, 0).fill_(value)[-1].fill_(value == low ? high : low); });
  }
}

// One value may come again among the others, as padding does.
bool has_distinct_lines(const at::Tensor& indices) {
  const at::Tensor sorted = std::get<0>(indices.sort());
  const at::Tensor repeats = sorted.diff().eq(0);
  if (!repeats.any().item<bool>()) return true;
  const at::Tensor later = sorted.slice(-1, 1);
  const at::Tensor repeated = later.where(repeats, sorted.min()).max();
  return !later.ne(repeated).logical_and_(repeats).any().item<bool>() &&
         indices.ne(repeated).any().item<bool>();
}

// Indices that are all different, in the whole or in each row, stay so: two writes to one place would race.
void plant_index(const at::Tensor& indices, int64_t value) {
  const at::Tensor given = indices.clone();
  const bool all_are_distinct = has_distinct_lines(given.flatten());
  for (const int64_t place : {int64_t{0}, indices.numel() - 1}) {
    const at::Tensor peers = all_are_distinct ? indices : line_at(indices, place);
    const bool are_distinct = all_are_distinct || has_distinct_lines(line_at(given, place));
    if (!are_distinct || peers.eq(value).sum().item<int64_t>() != 1) element_at(indices, place).fill_(value);
  }
  // As the lengths of packed sequences do.
  const bool descends =
      given.dim() > 0 && given.diff().le(0).all().item<bool>() && given.diff().any().item<bool>();
  if (descends) indices.copy_(std::get<0>(indices.sort(-1, /*descending=*/true)));
}

// Leaves a segment or an expert with nothing. Sorted indices stay so, and so do lines of different ones.
void remove_index(const at::Tensor& indices, int64_t value) {
  if (indices.dim() < 2 || indices.size(-1) < 2 || !has_distinct_lines(indices)) {
    const at::Tensor next = indices.where(indices.gt(value), indices.max()).min();
    indices.masked_fill_(indices.eq(value), next);
    return;
  }
  const at::Tensor holds_it = indices.eq(value).any(-1, /*keepdim=*/true);
  const auto other_line = holds_it.flatten().to(at::kByte).argmin().item<int64_t>();
  indices.copy_(line_at(indices, other_line * indices.size(-1)).where(holds_it, indices));
}

// The last index of a dimension, if the own values come so near it that they were drawn up to it.
int64_t highest_index(const Problem& problem, size_t input, const Domain& domain) {
  if (domain.range.high < HUGE_VAL) return static_cast<int64_t>(domain.range.high);
  const auto count = static_cast<double>(c10::multiply_integers(problem.arguments[input].shape()));
  double highest = HUGE_VAL;
  for (const TensorSpec& spec : problem.arguments) {
    for (const int64_t size : spec.shape()) {
      if (static_cast<double>(size) >= domain.seen.high)
        highest = std::min(highest, static_cast<double>(size - 1));
    }
  }
  const bool is_near = highest <= domain.seen.high * (1 + 5 / count) && !domain.is_constant();
  return static_cast<int64_t>(is_near ? std::max(highest, domain.seen.high) : domain.seen.high);
}

bool is_a_size(const Problem& problem, int64_t value) {
  return std::ranges::any_of(
      problem.arguments, [&](const TensorSpec& spec) { return std::ranges::count(spec.shape(), value) > 0; });
}

// Sorted from 0 to the size of another input: the starts of its segments.
bool are_offsets(const Problem& problem, size_t input, const Domain& domain) {
  const at::IntArrayRef sizes = problem.arguments[input].shape();
  return sizes.size() == 1 && sizes[0] >= 3 && domain.seen.low == 0 &&
         is_a_size(problem, static_cast<int64_t>(domain.seen.high));
}

// They add up to the size of another input: the lengths of its segments. Equal lengths, positions and one
// draw may do so by chance.
bool are_segment_lengths(const Problem& problem, size_t input, const Domain& domain) {
  const at::Tensor& own = problem.arguments[input].value;
  if (!own.defined() || own.dim() != 1 || domain.seen.low < 0 || domain.is_constant()) return false;
  if (domain.is_sorted && domain.seen.low == 0 && !domain.is_redrawn) return false;
  const auto total = own.sum().item<int64_t>();
  if (static_cast<double>(total) > domain.range.high || !is_a_size(problem, total)) return false;
  const auto keeps_total = [&](uint64_t seed) {
    const Tensors drawn = problem.draw_inputs(seed);
    return drawn.empty() || drawn[input].sum().item<int64_t>() == total;
  };
  return !domain.is_redrawn || (keeps_total(1) && keeps_total(2));
}

// The others take the first one's rows. None outgrows the longest, which a kernel may have been told.
at::Tensor with_an_empty_first(const at::Tensor& lengths) {
  const at::Tensor room = lengths.max() - lengths;
  room[0].zero_();
  if (room.sum().lt(lengths[0]).item<bool>())
    throw ReferenceFailure("another segment would have to outgrow the longest");
  const at::Tensor grown = lengths + (lengths[0] - room.cumsum(0) + room).clamp_min(0).minimum(room);
  grown[0].zero_();
  return grown;
}

void check_indices(TrialRunner& runner, size_t input) {
  const Problem& problem = runner.reference().problem();
  const Domain& domain = runner.source().domain(input);
  const int64_t count = c10::multiply_integers(problem.arguments[input].shape());
  if (domain.is_sorted && are_offsets(problem, input, domain)) {
    return run_edge(runner, input, "an empty segment", [](const at::Tensor& offsets) {
      offsets.slice(0, 1).copy_(with_an_empty_first(offsets.diff()).cumsum(0));
    });
  }
  if (are_segment_lengths(problem, input, domain)) {
    return run_edge(runner, input, "an empty segment",
                    [](const at::Tensor& lengths) { lengths.copy_(with_an_empty_first(lengths)); });
  }
  // With so many draws of each value, chance leaves none out.
  const auto [low, high] = domain.seen;
  if (domain.is_redrawn && low < high && static_cast<double>(count) >= 2 * (high - low + 1)) {
    const auto middle = static_cast<int64_t>(std::floor((low + high) / 2));
    run_edge(runner, input, fmt::format("no {}", middle),
             [&](const at::Tensor& indices) { remove_index(indices, middle); });
  }
  // A few values may be in order by chance, but not those of positions, which start from 0.
  if (domain.is_sorted && (count > 8 || domain.seen.low == 0)) return;
  const double lowest = domain.range.low > -HUGE_VAL ? domain.range.low : std::min(domain.seen.low, 0.0);
  std::vector values{static_cast<int64_t>(lowest), highest_index(problem, input, domain)};
  // Beside a -1 for padding, 0 is still the first that counts.
  if (lowest < 0 && high > 0 && !are_signs(problem.arguments[input].value)) values.push_back(0);
  for (const int64_t value : values) {
    run_edge(runner, input, std::to_string(value),
             [&](const at::Tensor& indices) { plant_index(indices, value); });
  }
}

void check_sentinel(TrialRunner& runner, const Sentinel& sentinel) {
  run_edge(runner, sentinel.argument, fmt::format("the {}, {},", sentinel.name, sentinel.value),
           [&](const at::Tensor& indices) {
             element_at(indices, 0).fill_(sentinel.value);
             if (indices.dim() > 0) indices.slice(-1, 2, indices.size(-1), 3).fill_(sentinel.value);
             if (indices.dim() > 1 && indices.numel() > indices.size(-1))
               line_at(indices, indices.numel() - 1).fill_(sentinel.value);
           });
}

void check_distribution(TrialRunner& runner, size_t input) {
  run_edge(runner, input, "a probability of 1 beside exact zeros", [&](const at::Tensor& probabilities) {
    const at::Tensor lines = probabilities.movedim(runner.source().domain(input).line_dim, -1);
    line_at(lines, 0).zero_()[0].fill_(1);
    line_at(lines, lines.numel() - 1).zero_()[-1].fill_(1);
  });
}

// In all the inputs at once, so that every pair of ends meets.
void check_ends_of_ranges(TrialRunner& runner, const std::vector<size_t>& inputs) {
  Trial trial = runner.make_timed_size_trial("edges", "at the ends of the inputs' ranges", kSignedInputs);
  trial.recipe.plant = [&, seed = trial.recipe.seed](const Tensors& arguments) {
    for (const size_t i : inputs) {
      const auto [low, high] = runner.source().domain(i).range;
      const at::Tensor chance = drawn(arguments[i].sizes(), arguments[i].options(), {}, mix(~seed, i));
      if (std::isfinite(low)) arguments[i].masked_fill_(chance.lt(0.125), low);
      if (std::isfinite(high)) arguments[i].masked_fill_(chance.gt(0.875), high);
    }
  };
  runner.run(trial);
}

}  // namespace

void check_edges(TrialRunner& runner) {
  const ArgumentSource& source = runner.source();
  std::vector<size_t> bounded = source.inputs_of(Domain::real);
  std::erase_if(bounded, [&](size_t i) { return !source.domain(i).is_bounded(); });
  if (!bounded.empty()) check_ends_of_ranges(runner, bounded);
  for (const size_t i : source.inputs_of(Domain::distribution)) check_distribution(runner, i);
  for (const size_t i : source.inputs_of(Domain::mask)) check_mask(runner, i);
  for (const Sentinel& sentinel : runner.reference().miniature().sentinels())
    check_sentinel(runner, sentinel);

  const bool is_safe = runner.reference().miniature().is_safe_to_try();
  for (const size_t i : source.inputs_of(Domain::index)) {
    if (is_safe || source.domain(i).is_bounded()) {
      check_indices(runner, i);
    } else {
      runner.log().note("edges",
                        "integers were not given edge values: the reference does not run on the CPU, where a "
                        "refusal would be harmless");
    }
  }
}

}  // namespace fusebench::check
