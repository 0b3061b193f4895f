#include "bench/check/oracle/miniature.h"

#include <ATen/ops/empty.h>
#include <c10/util/accumulate.h>

#include <algorithm>

#include "bench/check/device/dtypes.h"
#include "bench/check/device/passes.h"
#include "bench/check/guards/memory.h"
#include "bench/check/guards/switches.h"
#include "bench/check/oracle/invoke.h"
#include "bench/check/oracle/op_kinds.h"
#include "bench/check/oracle/overwrites.h"
#include "bench/check/oracle/selection.h"
#include "bench/check/oracle/trace.h"

namespace fusebench::check {
namespace {

constexpr int64_t kMostHostElements = 1 << 26;  // of inputs, for a case on a GPU

// From the widest to the narrowest.
constexpr std::array<Range, 6> kCommonRanges{
    {{}, {0, HUGE_VAL}, {-HUGE_VAL, 0}, {-1, 1}, {0, 1}, {1, HUGE_VAL}}};

// Among the labels or ids of the calls that give it its meaning.
int64_t count_sentinels(const std::vector<OpCall>& calls, const Sentinel& sentinel) {
  int64_t count = 0;
  for (const OpCall& call : calls) {
    const c10::IValue named = call.argument(sentinel.name);
    if (!named.isInt() || named.toInt() != sentinel.value) continue;
    for (const char* name : {"target", "indices"}) {
      if (const c10::IValue labels = call.argument(name); labels.isTensor())
        count += labels.toTensor().eq(sentinel.value).count_nonzero().item<int64_t>();
    }
  }
  return count;
}

int64_t count_nan(const Tensors& tensors) {
  int64_t count = 0;
  for (const at::Tensor& tensor : tensors) {
    if (is_real(tensor) && tensor.layout() == at::kStrided)
      count += tensor.isnan().count_nonzero().item<int64_t>();
  }
  return count;
}

// For a reference that cannot be asked.
void assume_probabilities(ArgumentSource& source) {
  for (const size_t i : source.inputs_of(Domain::real)) {
    Domain& domain = source.domain(i);
    domain.takes_non_finite = false;
    if (!domain.is_bounded() && domain.seen.low >= 0 && domain.seen.high <= 1) domain.range = {0, 1};
  }
}

int64_t input_elements(const Problem& problem) {
  int64_t elements = 0;
  for (const TensorSpec& spec : problem.arguments) {
    if (spec.role == Role::input) elements += c10::multiply_integers(spec.shape());
  }
  return elements;
}

// From a call on tensors that have no values, which costs nothing however large the model is.
bool surely_never_asserts(const Subject& subject, const Problem& problem, const ArgumentSource& source) {
  Tensors arguments;
  for (const TensorSpec& spec : problem.arguments)
    arguments.push_back(at::empty(spec.shape(), at::device(at::kMeta).dtype(source.dtype(arguments.size()))));
  const std::vector<bool> none(arguments.size());
  bool asserts = false;
  try {
    watch_calls([&](const OpCall& call) { asserts = asserts || may_assert(call); },
                [&] {
                  invoke(subject.model.reference(problem), {none, none}, arguments, Updates::on_copies);
                });
  } catch (const std::exception&) {
    return false;
  }
  return !asserts;
}

}  // namespace

Miniature::Miniature(const Subject& subject, const Problem& problem, const ArgumentSource& source)
    : subject_(subject) {
  const auto settles_on_host = [&] { return !settle_on(c10::kCPU, problem, source); };
  // Tensors that are given may not bear being cut, which the host must find out first.
  const auto is_given = [](const TensorSpec& spec) { return spec.value.defined(); };
  const bool host_first = subject.device.is_cuda() && std::ranges::any_of(problem.arguments, is_given) &&
                          (source.has_integers() || !surely_never_asserts(subject, problem, source));
  if (host_first && settles_on_host() && may_assert_) return;
  if (const auto failure = settle_on(subject.device, problem, source)) throw ReferenceFailure(*failure);
  if (subject.device.is_cuda() && !host_first && may_assert_ && !settles_on_host())
    settle_on(subject.device, problem, source);
}

// With the first cut that runs, or with none. Returns why not even that does.
std::optional<std::string> Miniature::settle_on(c10::Device device, const Problem& whole,
                                                const ArgumentSource& source) {
  std::vector<std::optional<BatchAxis>> cuts;
  // On the GPU itself, an index into the rows that were cut off would assert.
  if (device.is_cpu() || !source.has_integers()) {
    for (BatchAxis& axis : possible_batch_axes(subject_.model, whole)) cuts.emplace_back(std::move(axis));
  }
  cuts.emplace_back();
  device_ = device;
  std::string failure;
  for (const auto& cut : cuts) {
    cut_ = cut;
    try {
      start(whole, source);
      return std::nullopt;
    } catch (const Uncheckable& error) {
      failure = error.what();
    }
  }
  return failure;
}

void Miniature::start(const Problem& whole, const ArgumentSource& source) {
  problem_ = cut_ && cut_->rows > kRows ? cut_->resize(kRows) : whole;
  if (can_screen() && input_elements(problem_) > kMostHostElements)
    throw Uncheckable("too large for the host");
  prepared_.clear();
  has_softmax_ = false;
  updated_.assign(whole.arguments.size(), false);
  own_ = source.make(problem_, {.as_given = true}, device_);
  // The first call shows what the reference updates, and so gets tensors of its own.
  const Tensors arguments = source.make(problem_, {.as_given = true}, device_);
  Tensors outputs;
  watch_calls([&](const OpCall& call) { learn_from(call); }, [&] { outputs = run(arguments, 0); });
  own_nans_ = count_nan(outputs);
}

void Miniature::learn_from(const OpCall& call) {
  may_assert_ = may_assert_ || may_assert(call);
  asserts_on_reals_ = asserts_on_reals_ || asserts_on_reals(call.schema);
  has_kinks_ = has_kinks_ || may_have_a_kink(call);
  attends_ = attends_ || call.schema.name() == "aten::scaled_dot_product_attention";
  has_softmax_ = has_softmax_ || call.schema.name() == "aten::_softmax";
  has_product_after_softmax_ = has_product_after_softmax_ || (has_softmax_ && is_product(call.schema));
  sums_exponentials_ = sums_exponentials_ || sums_exponentials(call.schema);
  uses_cudnn_ = uses_cudnn_ || is_cudnn_op(call.schema);
  may_overwrite_by_index_ = may_overwrite_by_index_ || check::may_overwrite_by_index(call.schema);
  selects_ = selects_ || is_selection(call.schema);
  leaves_ties_open_ = leaves_ties_open_ || (is_selection(call.schema) && !is_stable(call));
  if (is_product(call.schema) && call.inputs.at(0).isTensor())
    product_dtypes_.push_back(call.inputs[0].toTensor().scalar_type());
  for (const std::string name : kSentinelNames) {
    const c10::IValue value = call.argument(name);
    const bool means_none = !value.isInt() || (name == "padding_idx" && value.toInt() < 0);
    if (!means_none && std::ranges::count(sentinels_, value.toInt(), &Sentinel::value) == 0)
      sentinels_.push_back({.value = value.toInt(), .name = name});
  }
}

// In place, but for the arguments that are known to be updated. `rows` is 0 for the miniature's own number.
Tensors Miniature::run(const Tensors& arguments, int64_t rows) {
  // A parameter's version says nothing: cuDNN's recurrent layers move their weights into one block.
  const auto state_of = [&](size_t i) {
    return std::pair(problem_.arguments[i].role == Role::input ? arguments[i]._version() : 0,
                     hash_of({arguments[i]}));
  };
  std::vector<std::pair<int64_t, uint64_t>> before(arguments.size());
  for (size_t i = 0; i < arguments.size(); ++i) before[i] = state_of(i);
  Tensors outputs;
  try {
    Forward& forward = prepared_[rows];
    if (!forward) forward = subject_.model.reference(rows == 0 ? problem_ : cut_->resize(rows));
    const SwitchGuard guard(subject_.tf32());
    outputs = invoke(forward, {std::vector<bool>(arguments.size()), updated_}, arguments, Updates::on_copies);
    finish_work(device_);
  } catch (const std::exception& error) {
    throw ReferenceFailure("the reference fails: " + first_line(error));
  }
  outputs.resize(outputs.size() - std::ranges::count(updated_, true));
  for (size_t i = 0; i < arguments.size(); ++i) updated_[i] = updated_[i] || before[i] != state_of(i);
  return outputs;
}

Miniature::Answer Miniature::answer_to(const Tensors& arguments) {
  try {
    return count_nan(run(arguments, 0)) > 0 && own_nans_ == 0 ? Answer::makes_nan : Answer::takes;
  } catch (const ReferenceFailure&) {
    is_fussy_ = true;
    return Answer::raises;
  }
}

// With the pattern in one real input, or in all of them.
Miniature::Answer Miniature::answer_with(const ArgumentSource& source, const Pattern& pattern,
                                         std::optional<size_t> only) {
  Tensors arguments = own_;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (problem_.arguments[i].role == Role::input) arguments[i] = copy_of(own_[i]);
  }
  source.refill(arguments, problem_, {.inputs = pattern, .as_given = true}, Role::input);
  for (const size_t i : source.inputs_of(Domain::real)) {
    if (only.value_or(i) != i) arguments[i] = own_[i];
  }
  return answer_to(arguments);
}

void Miniature::narrow_input(ArgumentSource& source, size_t index) {
  Domain& domain = source.domain(index);
  if (domain.is_bounded()) return;
  for (const Range range : kCommonRanges) {
    if (range.low > domain.seen.low || range.high < domain.seen.high) continue;
    domain.range = range;
    if (answer_with(source, kSignedInputs, index) == Answer::takes) return;
  }
  domain.range = {};
  domain.kind = Domain::patterned;
}

void Miniature::narrow_parameters(ArgumentSource& source) {
  const auto takes_trained = [&] {
    return answer_to(source.make(problem_, {.as_given = true, .parameter_values = ParameterValues::trained},
                                 device_)) == Answer::takes;
  };
  if (source.varied_parameters().empty() || takes_trained()) return;
  source.keep_parameters_signs();
  if (takes_trained()) return;
  for (const size_t i : source.varied_parameters()) source.domain(i).kind = Domain::fixed;
}

// An input carries a sentinel if, filled with it, it brings more of that value to the op that knows it.
void Miniature::find_sentinels(const ArgumentSource& source) {
  const std::vector<Sentinel> named = std::exchange(sentinels_, {});
  if (device_.is_cuda() || named.empty()) return;
  const auto own_calls = trace_calls(takes_a_sentinel, [&] { refusal(own_); });
  for (const Sentinel& sentinel : named) {
    for (size_t i = 0; i < own_.size(); ++i) {
      // The labels of two classes look like a mask.
      const Domain::Kind kind = source.domain(i).kind;
      if ((kind != Domain::index && kind != Domain::mask) || is_real(own_[i]) || own_[i].element_size() == 1)
        continue;
      Tensors arguments = own_;
      arguments[i] = copy_of(own_[i]).fill_(sentinel.value);
      bool is_taken = true;
      const auto calls = trace_calls(takes_a_sentinel, [&] { is_taken = !refusal(arguments); });
      if (is_taken && count_sentinels(calls, sentinel) > count_sentinels(own_calls, sentinel))
        sentinels_.push_back({i, sentinel.value, sentinel.name});
    }
  }
}

void Miniature::narrow(ArgumentSource& source) {
  narrow_parameters(source);
  find_sentinels(source);
  if (source.inputs_of(Domain::real).empty()) return;
  if (device_.is_cuda() && asserts_on_reals_) return assume_probabilities(source);
  if (answer_with(source, kSignedInputs) != Answer::takes) {
    for (const size_t i : source.inputs_of(Domain::real)) narrow_input(source, i);
    // Each may be free by itself and yet not beside the others, as a lower and an upper bound are.
    if (answer_with(source, kSignedInputs) != Answer::takes) {
      for (const size_t i : source.inputs_of(Domain::real)) source.domain(i).kind = Domain::patterned;
    }
  }
  const Pattern non_finite{.kind = Pattern::special, .density = 0.5};
  if (answer_with(source, non_finite) == Answer::raises) {
    for (const size_t i : source.inputs_of(Domain::real)) {
      if (answer_with(source, non_finite, i) == Answer::raises) source.domain(i).takes_non_finite = false;
    }
  }
  // Only to learn whether it is fussy, so that the trials with such values are screened.
  if (can_screen()) answer_with(source, {.kind = Pattern::centred, .scale = 0x1p15F});
}

std::optional<std::string> Miniature::refusal(const Tensors& arguments, End end) {
  Tensors few_rows = own_;
  int64_t rows = 0;
  for (size_t i = 0; i < own_.size(); ++i) {
    if (problem_.arguments[i].role != Role::input) continue;
    const bool is_cut = cut_ && cut_->batched[i];
    at::Tensor part = arguments[i];
    if (is_cut) part = end == End::first ? part.slice(0, 0, kRows) : part.slice(0, -kRows);
    few_rows[i] = part.to(own_[i].options(), false, /*copy=*/true);
    if (is_cut && few_rows[i].size(0) != own_[i].size(0)) rows = few_rows[i].size(0);
  }
  try {
    run(few_rows, rows);
    return std::nullopt;
  } catch (const ReferenceFailure& error) {
    return error.what();
  }
}

}  // namespace fusebench::check
