// What Reference finds out about a model by calling it: no model has to declare any of this.
#include <ATen/ops/arange.h>
#include <c10/util/accumulate.h>
#include <fmt/format.h>

#include <algorithm>

#include "bench/check/device/dtypes.h"
#include "bench/check/oracle/footprint.h"
#include "bench/check/oracle/reference.h"

namespace fusebench::check {
namespace {

bool is_plain_tensor(const at::Tensor& tensor) {
  return tensor.defined() && tensor.layout() == at::kStrided && !tensor.is_complex() &&
         !tensor.is_quantized();
}

// Within `tolerance` times the largest finite value.
bool agree(const at::Tensor& a, const at::Tensor& b, double tolerance) {
  if (!is_plain_tensor(a) || !is_plain_tensor(b) || a.sizes() != b.sizes()) return false;
  if (a.numel() == 0 || (a.dtype() == b.dtype() && comparable(a).equal(comparable(b)))) return true;
  const at::Tensor finite_a = a.to(at::kDouble).nan_to_num(0, 0, 0);
  const at::Tensor finite_b = b.to(at::kDouble).nan_to_num(0, 0, 0);
  return finite_a.sub(finite_b).abs().max().item<double>() <= tolerance * finite_a.abs().max().item<double>();
}

bool agree(const Tensors& a, const Tensors& b, double tolerance) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [&](const at::Tensor& x, const at::Tensor& y) { return agree(x, y, tolerance); });
}

double count_elements(const Tensors& tensors) {
  double count = 0;
  for (const at::Tensor& tensor : tensors) count += static_cast<double>(tensor.numel());
  return count;
}

int64_t count_changed(const Tensors& before, const Tensors& after) {
  int64_t count = 0;
  for (size_t k = 0; k < before.size(); ++k) {
    if (!is_real(before[k]) || before[k].sizes() != after[k].sizes()) continue;
    count += before[k].ne(after[k]).logical_and_(before[k].eq(before[k])).count_nonzero().item<int64_t>();
  }
  return count;
}

Problem with_plain_tensors(Problem problem) {
  for (const TensorSpec& spec : problem.arguments) {
    if (spec.value.defined() && !is_plain_tensor(spec.value))
      throw Uncheckable(fmt::format("{} is sparse, quantised or complex", spec.name));
  }
  return problem;
}

}  // namespace

Reference::Reference(const Subject& subject, Problem problem, const Settings& settings,
                     const std::string& known_domain)
    : subject_(subject),
      problem_(with_plain_tensors(std::move(problem))),
      seed_(settings.seed),
      source_(problem_, at::TensorOptions(subject.device).dtype(dtype_of(subject.precision)),
              subject.keeps_dtypes),
      miniature_(subject, problem_, source_) {
  known_domain.empty() ? miniature_.narrow(source_) : miniature_.narrow_to(known_domain, source_);
  signature_.updated = miniature_.updated();
  for (size_t i = 0; i < problem_.arguments.size(); ++i) {
    TensorSpec& spec = problem_.arguments[i];
    // Nobody asks for the gradient of a mask or a table, and few kernels have one.
    const Domain& domain = source_.domain(i);
    const bool is_data = spec.role == Role::input && domain.kind != Domain::fixed && !domain.is_exact;
    signature_.differentiable.push_back(
        is_real(source_.dtype(i)) &&
        (is_data || is_trainable(spec) || (spec.value.defined() && spec.value.requires_grad())));
    // Every trial copies them, which is slow from another device.
    if (spec.value.defined() && spec.value.device() != subject.device)
      spec.value = spec.value.detach().to(subject.device).requires_grad_(spec.value.requires_grad());
  }

  find_batch_axis();
  if (!axis_ && settings.available_bytes > 0) {
    const int64_t needed = estimate_bytes(subject, problem_, /*in_slices=*/false);
    if (needed > settings.available_bytes) {
      throw Uncheckable(
          fmt::format("the oracle cannot run in slices, and so needs {} bytes, but {} are available", needed,
                      settings.available_bytes));
    }
  }
  probe_behaviour();
  if (!axis_) probe_oracle();
  probe_fan_in();
  find_arithmetic();
  for (const auto& [output, comparison] : problem_.comparisons) {
    if (output >= outputs_.size() || outputs_[output].argument)
      throw Uncheckable(fmt::format(
          "the problem has a comparison for output {}, which the reference does not return", output));
  }
}

Tensors Reference::probe_arguments(int64_t rows) const {
  return source_.make(
      problem_with(std::min(rows, this->rows())),
      {.seed = seed_, .inputs = kSignedInputs, .as_given = true, .parameter_values = ParameterValues::usual});
}

// In float64 any coupling between rows, or dependence on their number or position, stands far above rounding.
bool Reference::rows_are_independent() {
  const Tensors arguments = widened(probe_arguments(Miniature::kRows));
  const int64_t count = rows_of(arguments);
  const auto exactly = [&](Rows rows) {
    if (source_.has_integers()) screen(slice(arguments, rows));
    return call(oracle_, slice(arguments, rows));
  };
  if (source_.has_integers()) screen(arguments);
  probe_oracle();
  const Tensors whole = exactly({0, count});
  for (const at::Tensor& output : whole) {
    if (!is_plain_tensor(output) || output.dim() == 0 || output.size(0) != count) return false;
  }
  // Three rows cannot show that a write through an index stays in its row.
  for (size_t i = 0; i < signature_.arguments(); ++i) {
    if (signature_.updated[i] && (!axis_->batched[i] || source_.has_integers())) return false;
  }
  for (const Rows rows : {Rows{0, 1}, Rows{1, count - 1}}) {
    Tensors expected;
    for (const at::Tensor& output : whole) expected.push_back(output.narrow(0, rows.begin, rows.count));
    if (!agree(expected, exactly(rows), 1e-11)) return false;
  }
  return repeated_rows_stay_apart(count_elements(whole) / static_cast<double>(count));
}

// Three random rows seldom meet: in one segment, at one expert's capacity, or as boxes that overlap. So half
// of a larger batch is one row over and over, and the other half is pairs.
bool Reference::repeated_rows_stay_apart(double outputs_in_a_row) {
  const int64_t budget = slice_elements(subject_.device) / 4;
  const int64_t rows =
      std::clamp<int64_t>(budget / (row_elements() + static_cast<int64_t>(outputs_in_a_row)), 2, axis_->rows);
  const at::Tensor index = at::arange(rows, at::device(subject_.device).dtype(at::kLong))
                               .sub_(rows / 2)
                               .clamp_min_(0)
                               .div_(2, "floor");
  const auto repeated = [&](const at::Tensor& tensor) {
    return comparable(tensor).index_select(0, index.to(tensor.device())).view(tensor.scalar_type());
  };
  Tensors arguments =
      widened(source_.make(problem_with((rows - 1 - rows / 2) / 2 + 1),
                           {.seed = seed_, .as_given = true, .parameter_values = ParameterValues::usual}));
  if (source_.has_integers()) screen(arguments);
  Tensors expected = call(oracle_, arguments);
  std::ranges::transform(expected, expected.begin(), repeated);
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (axis_->batched[i]) arguments[i] = repeated(arguments[i]);
  }
  // Loose, since a larger batch may get another algorithm, and rows that meet differ grossly.
  return agree(expected, call(oracle_, arguments), 1e-2);
}

void Reference::find_batch_axis() {
  const std::optional<BatchAxis>& cut = miniature_.cut();
  for (BatchAxis& axis : possible_batch_axes(subject_.model, problem_)) {
    // Only the miniature's cut can be screened for indices into the rows that were cut off.
    if (source_.has_integers() && (!cut || cut->batched != axis.batched)) continue;
    axis_ = std::move(axis);
    prepared_.clear();
    try {
      if (rows_are_independent()) return;
    } catch (const Uncheckable&) {  // NOLINT(bugprone-empty-catch): it is the whole problem that must run
    }
  }
  axis_.reset();
  prepared_.clear();
}

void Reference::probe_behaviour() {
  const Tensors arguments = probe_arguments(Miniature::kRows);
  reseed(subject_.device, seed_);
  const Tensors states = generator_states(subject_.device);
  const Tensors first = call(Use::reference, arguments);
  if (first.empty() || !std::all_of(first.begin(), first.end(), is_plain_tensor)) {
    throw Uncheckable("the reference returns something other than dense, real tensors");
  }
  random_ = !agree(states, generator_states(subject_.device), 0);
  for (const at::Tensor& output : first) {
    for (const at::Tensor& argument : arguments)
      returns_alias_ = returns_alias_ || output.is_alias_of(argument);
    outputs_.push_back({output.sizes().vec(), output.scalar_type()});
    if (axis_) outputs_.back().sizes[0] = axis_->rows;
  }
  size_t position = outputs_.size() - std::ranges::count(signature_.updated, true);
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (signature_.updated[i]) outputs_[position++].argument = i;
  }

  // Loose, since atomic additions make some right references differ from call to call.
  const bool is_coarse =
      std::ranges::any_of(first, [](const at::Tensor& output) { return output.element_size() < 4; });
  if (!agree(copies_of(first), run(arguments), is_coarse ? 2e-2 : 1e-4)) {
    throw Uncheckable("the reference gives different results for the same arguments and seed");
  }
}

// The reference itself is the oracle, unless it names a dtype that float64 arguments do not go with, or goes
// down to float32. A cast to 16 bits is left in, as a part of what the reference means.
void Reference::probe_oracle() {
  const Tensors arguments = widened(probe_arguments(Miniature::kRows));
  Arithmetic coarsest = Arithmetic::fp64;
  const auto note_dtypes = [&](const OpCall& op) {
    for (const c10::IValue& output : op.outputs) {
      if (output.isTensor() && is_real(output.toTensor()))
        coarsest = std::max(coarsest, arithmetic_of(output.toTensor().scalar_type()));
    }
  };
  const auto failure_of = [&](Use use) -> std::optional<std::string> {
    try {
      call(use, arguments);
      return std::nullopt;
    } catch (const ReferenceFailure& error) {
      return error.what();
    }
  };
  std::optional<std::string> failure;
  oracle_ = Use::oracle;
  watch_calls(note_dtypes, [&] { failure = failure_of(Use::oracle); });
  if ((failure || coarsest == Arithmetic::fp32) && subject_.model.oracle && !failure_of(Use::models_oracle)) {
    oracle_ = Use::models_oracle;
  } else if (failure) {
    throw Uncheckable("there is no oracle: " + *failure);
  }
}

// One NaN reaches as many outputs as one input element feeds.
void Reference::probe_fan_in() {
  if (problem_.flops > 0) {
    double outputs = 0;
    for (const Output& output : outputs_) {
      if (!output.argument) outputs += static_cast<double>(c10::multiply_integers(output.sizes));
    }
    fan_in_ = std::max(2.0, problem_.flops / 2 / std::max(outputs, 1.0));
    return;
  }
  const Tensors arguments = widened(probe_arguments(1));
  const Tensors clean = run_exactly(arguments);
  const Tensors returned(clean.begin(), clean.end() - std::ranges::count(signature_.updated, true));
  const double outputs = std::max(count_elements(returned.empty() ? clean : returned), 1.0);
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Domain& domain = source_.domain(i);
    if (problem_.arguments[i].role != Role::input || arguments[i].numel() == 0) continue;
    int64_t reached = 1;
    if (domain.kind == Domain::real || domain.kind == Domain::distribution) {
      Tensors marked = arguments;
      at::Tensor centre = marked[i] = arguments[i].clone();
      while (centre.dim() > 0) centre = centre[centre.size(0) / 2];
      // Where a NaN may not go, another value shows nearly as much.
      const bool takes_nan = domain.kind == Domain::real && domain.takes_non_finite;
      centre.fill_(takes_nan ? NAN : (centre.item<double>() + domain.seen.low + domain.seen.high) / 3);
      try {
        reached = std::max(reached, count_changed(clean, run_exactly(marked)));
      } catch (const Uncheckable&) {  // NOLINT(bugprone-empty-catch): then the sizes alone must tell
      }
    }
    fan_in_ =
        std::max(fan_in_, static_cast<double>(reached) * static_cast<double>(arguments[i].numel()) / outputs);
  }
}

void Reference::find_arithmetic() {
  std::vector<at::ScalarType> dtypes = miniature_.product_dtypes();
  for (size_t i = 0; i < signature_.arguments(); ++i) {
    if (!source_.domain(i).is_exact) dtypes.push_back(source_.dtype(i));
  }
  const bool has_real = std::ranges::any_of(dtypes, [](at::ScalarType dtype) { return is_real(dtype); });
  if (!has_real) arithmetic_ = Arithmetic::fp32;
  for (const at::ScalarType dtype : dtypes) arithmetic_ = std::max(arithmetic_, arithmetic_of(dtype));
  for (const Output& output : outputs_) dtypes.push_back(output.dtype);
  has_fp16_ = std::ranges::count(dtypes, at::kHalf) > 0;

  for (size_t i = 0;
       i < signature_.arguments() && arithmetic_ >= Arithmetic::fp16 && miniature_.product_dtypes().empty();
       ++i) {
    const TensorSpec& spec = problem_.arguments[i];
    const bool is_data = spec.role == Role::input && source_.domain(i).kind == Domain::real &&
                         c10::multiply_integers(spec.shape()) > 1;
    keeps_fp32_apart_ = keeps_fp32_apart_ || (is_data && source_.dtype(i) == at::kFloat);
  }

  const Tf32Switches tf32 = subject_.tf32();
  const bool may_use_tf32 = tf32.matmul || (tf32.cudnn && miniature_.uses_cudnn());
  if (arithmetic_ == Arithmetic::fp32 && may_use_tf32 && !is_pointwise()) arithmetic_ = Arithmetic::tf32;
}

}  // namespace fusebench::check
