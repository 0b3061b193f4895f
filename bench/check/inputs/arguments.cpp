#include "bench/check/inputs/arguments.h"

#include <c10/core/MemoryFormat.h>
#include <c10/util/strides.h>

#include <algorithm>
#include <numeric>

#include "bench/check/device/dtypes.h"
#include "bench/check/guards/memory.h"
#include "bench/check/inputs/trained.h"

namespace fusebench::check {
namespace {

// Above this, a CPU takes far longer to draw a problem's inputs than to run most problems.
constexpr int64_t kMostRedrawnElements = 1 << 20;

Pattern own_pattern(const Distribution& distribution) {
  return {.kind = distribution.normal ? Pattern::normal : Pattern::uniform,
          .scale = static_cast<float>(distribution.scale),
          .offset = static_cast<float>(distribution.offset)};
}

Pattern within(const Domain& domain, Pattern pattern) {
  pattern.low = static_cast<float>(domain.range.low);
  pattern.high = static_cast<float>(domain.range.high);
  if (pattern.kind == Pattern::special && !domain.takes_non_finite) pattern.density = 0;
  return pattern;
}

void scale_bands(const at::Tensor& input, const std::vector<double>& bands) {
  const at::Tensor rows = input.dim() == 0 ? input.unsqueeze(0) : input;
  for (int64_t band = 0; band < std::ssize(bands); ++band) {
    const int64_t count = (rows.size(0) + std::ssize(bands) - 1) / std::ssize(bands);
    rows.slice(0, band * count, (band + 1) * count).mul_(bands[band]);
  }
}

at::Tensor column_values(const at::Tensor& tensor, const Pattern& pattern, uint64_t seed) {
  return drawn(tensor.sizes().slice(std::max<int64_t>(tensor.dim() - 1, 0)), tensor.options(), pattern, seed);
}

// A slice of a larger tensor has gaps, which are part of the problem. An expanded one cannot be written.
bool has_distinct_elements(const at::Tensor& value) {
  std::vector<int64_t> dims(value.dim());
  std::iota(dims.begin(), dims.end(), 0);
  std::ranges::sort(dims, {}, [&](int64_t dim) { return value.stride(dim); });
  int64_t span = 1;
  for (const int64_t dim : dims) {
    if (value.size(dim) > 1 && value.stride(dim) < span) return false;
    span += (value.size(dim) - 1) * value.stride(dim);
  }
  return true;
}

std::vector<int64_t> strides_for(const TensorSpec& spec) {
  if (spec.value.defined() && has_distinct_elements(spec.value)) return spec.value.strides().vec();
  if (spec.channels_last) return c10::get_channels_last_strides_2d(spec.shape());
  const auto contiguous = c10::contiguous_strides(spec.shape());
  return {contiguous.begin(), contiguous.end()};
}

// Moves every value to another place, and scales each column by a factor in [1/2, 1), which keeps signs.
void shuffle_into(const at::Tensor& input, const at::Tensor& given, const Domain& domain, uint64_t seed) {
  if (domain.has_zeros || !input.is_non_overlapping_and_dense() || !given.is_non_overlapping_and_dense()) {
    input.copy_(given);
  } else {
    const int64_t count = input.numel();
    const auto shift = static_cast<int64_t>(mix(seed, 0) % count);
    in_memory_order(input).slice(0, shift).copy_(in_memory_order(given).slice(0, 0, count - shift));
    in_memory_order(input).slice(0, 0, shift).copy_(in_memory_order(given).slice(0, count - shift));
  }
  if (domain.range.low <= 0 && domain.range.high >= 0)
    input.mul_(column_values(input, {.scale = 0.5, .offset = 0.5}, seed));
}

}  // namespace

ArgumentSource::ArgumentSource(const Problem& problem, const at::TensorOptions& options, bool keeps_dtypes)
    : device_(options.device()), domains_(infer_domains(problem)) {
  for (const TensorSpec& spec : problem.arguments) {
    const bool is_kept = spec.value.defined() && (keeps_dtypes || !is_real(spec.value));
    dtypes_.push_back(is_kept ? spec.value.scalar_type() : options.dtype().toScalarType());
    roles_.push_back(spec.role);
  }
}

std::vector<size_t> ArgumentSource::inputs_of(Domain::Kind kind) const {
  std::vector<size_t> indices;
  for (size_t i = 0; i < domains_.size(); ++i) {
    if (roles_[i] == Role::input && domains_[i].kind == kind) indices.push_back(i);
  }
  return indices;
}

std::vector<size_t> ArgumentSource::varied_parameters() const {
  std::vector<size_t> indices;
  for (size_t i = 0; i < domains_.size(); ++i) {
    if (roles_[i] == Role::parameter && domains_[i].kind != Domain::fixed) indices.push_back(i);
  }
  return indices;
}

bool ArgumentSource::has_integers() const {
  for (size_t i = 0; i < domains_.size(); ++i) {
    // A counter that starts from zero points nowhere.
    const bool is_counter = domains_[i].kind == Domain::codes && domains_[i].is_constant();
    if (c10::isIntegralType(dtypes_[i], /*includeBool=*/false) && !is_counter) return true;
  }
  return false;
}

// Whether no pattern can stand in for the problem's own draw of this argument.
bool ArgumentSource::needs_own_values(size_t index) const {
  const Domain& domain = domains_[index];
  return domain.is_redrawn && domain.kind != Domain::fixed &&
         (domain.kind != Domain::real || domain.has_zeros);
}

at::Tensor ArgumentSource::own_values(const Problem& problem, size_t index, const Tensors& fresh,
                                      const Recipe& recipe) const {
  at::Tensor given = problem.arguments[index].value.detach();
  const Domain& domain = domains_[index];
  if (recipe.as_given || domain.kind == Domain::fixed || given.numel() == 0) return given;
  if (index < fresh.size() && domain.is_redrawn) {
    return given.dim() == 0 ? fresh[index].detach() : fresh[index].detach().slice(0, 0, given.size(0));
  }
  // Indices that the problem never draws anew can at least change places, if nothing else has to match them.
  const auto has_structure = [&](size_t i) {
    return roles_[i] == Role::input && (domains_[i].kind != Domain::real || domains_[i].has_zeros);
  };
  if (domain.kind != Domain::index || domain.is_sorted || given.dim() == 0) return given;
  for (size_t other = 0; other < domains_.size(); ++other) {
    if (other != index && has_structure(other)) return given;
  }
  const at::IntArrayRef sizes = given.sizes();
  const int64_t longest = std::ranges::max_element(sizes) - sizes.begin();
  return given.roll(static_cast<int64_t>(recipe.seed % given.size(longest)), longest);
}

void ArgumentSource::fill_input(const at::Tensor& input, const Problem& problem, size_t index,
                                const Tensors& fresh, const Recipe& recipe) const {
  const TensorSpec& spec = problem.arguments[index];
  const Domain& domain = domains_[index];
  const uint64_t seed = mix(domain.kind == Domain::fixed ? 0 : recipe.seed, index);
  const bool is_free = domain.kind == Domain::real;
  if (is_free && recipe.inputs) {
    draw(input, within(domain, *recipe.inputs), seed);
    if (domain.has_zeros)
      input.masked_fill_(own_values(problem, index, fresh, recipe).eq(0).to(input.device()), 0);
  } else if (spec.value.defined()) {
    input.copy_(own_values(problem, index, fresh, recipe));
  } else {
    draw(input, within(domain, own_pattern(spec.distribution)), seed);
  }
  if (!is_free || !domain.is_scalable()) return;
  if (recipe.flips_signs && !domain.is_bounded())
    input.mul_(column_values(input, {.kind = Pattern::sign}, ~seed));
  scale_bands(input, recipe.bands);
}

void ArgumentSource::fill_parameter(const at::Tensor& parameter, const TensorSpec& spec, size_t index,
                                    const Recipe& recipe) const {
  const Domain& domain = domains_[index];
  const bool is_free = domain.kind != Domain::fixed;
  const uint64_t seed = mix(is_free ? ~recipe.parameter_seed : 0, index);
  if (spec.value.defined()) {
    parameter.copy_(spec.value.detach());
  } else if (is_free && recipe.parameters) {
    return draw(parameter, within(domain, *recipe.parameters), seed);
  } else {
    draw(parameter, within(domain, own_pattern(spec.distribution)), seed);
  }
  const bool is_neutral =
      domain.is_constant() && (std::abs(domain.seen.low) < kNearZero || domain.seen.low == 1);
  const bool is_trained = recipe.parameter_values == ParameterValues::trained ||
                          (recipe.parameter_values == ParameterValues::usual && is_neutral);
  if (is_free && is_trained && recipe.only_trained.value_or(index) == index)
    make_trained(parameter, spec, domain, !keeps_signs_, ~seed);
}

void ArgumentSource::refill(const Tensors& values, const Problem& problem, const Recipe& recipe,
                            Role role) const {
  bool wants_draw = false;
  for (size_t i = 0; i < domains_.size(); ++i)
    wants_draw = wants_draw || needs_own_values(i) || (domains_[i].is_redrawn && !recipe.inputs);
  const Tensors fresh =
      role == Role::input && wants_draw && !recipe.as_given ? problem.draw_inputs(recipe.seed) : Tensors();
  Tensors arguments;
  for (size_t i = 0; i < domains_.size(); ++i) {
    arguments.push_back(values[i].variable_data());
    if (roles_[i] != role) continue;
    if (role == Role::input) {
      fill_input(arguments[i], problem, i, fresh, recipe);
    } else {
      fill_parameter(arguments[i], problem.arguments[i], i, recipe);
    }
  }
  if (role == Role::input && recipe.plant) recipe.plant(arguments);
}

Tensors ArgumentSource::make(const Problem& problem, const Recipe& recipe,
                             std::optional<c10::Device> device) const {
  Tensors arguments;
  for (const TensorSpec& spec : problem.arguments) {
    arguments.push_back(
        guarded_empty(spec.shape(), strides_for(spec),
                      at::TensorOptions(device.value_or(device_)).dtype(dtypes_[arguments.size()])));
  }
  refill(arguments, problem, recipe, Role::input);
  refill(arguments, problem, recipe, Role::parameter);
  return arguments;
}

void ArgumentSource::vary_inputs(const Tensors& values, const Problem& problem, uint64_t seed) const {
  int64_t redrawn_elements = 0;
  bool must_draw = device_.is_cuda();
  for (size_t i = 0; i < domains_.size(); ++i) {
    if (domains_[i].is_redrawn) redrawn_elements += values[i].numel();
    must_draw = must_draw || needs_own_values(i);
  }
  const bool draws = redrawn_elements > 0 && (must_draw || redrawn_elements <= kMostRedrawnElements);
  const Tensors fresh = draws ? problem.draw_inputs(seed) : Tensors();
  for (size_t i = 0; i < domains_.size(); ++i) {
    const TensorSpec& spec = problem.arguments[i];
    const Domain& domain = domains_[i];
    if (roles_[i] != Role::input) continue;
    const bool is_drawn_again = domain.is_redrawn && !fresh.empty();
    if (domain.kind != Domain::real || is_drawn_again) {
      fill_input(values[i], problem, i, fresh, {.seed = seed});
    } else if (spec.value.defined()) {
      shuffle_into(values[i], spec.value.detach(), domain, mix(seed, i));
    } else {
      draw_quickly(values[i], within(domain, own_pattern(spec.distribution)), mix(seed, i));
    }
  }
}

}  // namespace fusebench::check
