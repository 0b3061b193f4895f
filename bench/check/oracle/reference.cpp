#include "bench/check/oracle/reference.h"

#include <ATen/Context.h>
#include <ATen/ops/zeros_like.h>
#include <c10/util/accumulate.h>
#include <fmt/format.h>

#include <algorithm>

#include "bench/check/device/passes.h"
#include "bench/check/guards/switches.h"
#include "bench/check/oracle/overwrites.h"

namespace fusebench::check {

bool Reference::updates(Role role) const {
  return std::ranges::any_of(outputs_, [&](const Output& output) {
    return output.argument && problem_.arguments[*output.argument].role == role;
  });
}

bool Reference::is_buffer(size_t result) const {
  return result < outputs_.size() && outputs_[result].argument &&
         problem_.arguments[*outputs_[result].argument].role == Role::parameter;
}

int64_t Reference::rows_of(const Tensors& values) const {
  for (size_t i = 0; i < signature_.arguments(); ++i) {
    if (value_is_batched(i)) return values[i].size(0);
  }
  return 1;
}

int64_t Reference::row_elements() const {
  int64_t elements = 0;
  for (size_t i = 0; i < signature_.arguments(); ++i) {
    if (!axis_ || axis_->batched[i]) elements += c10::multiply_integers(problem_.arguments[i].shape());
  }
  for (const Output& output : outputs_) elements += c10::multiply_integers(output.sizes);
  return std::max<int64_t>(elements / rows(), 1);
}

int64_t Reference::slice_rows() const {
  return std::max<int64_t>(slice_elements(subject_.device) / row_elements(), 1);
}

bool Reference::value_is_batched(size_t index) const {
  return axis_ && (index >= signature_.arguments() || axis_->batched[index]);
}

bool Reference::result_is_batched(size_t index) const {
  return axis_ && (index < outputs_.size() || axis_->batched[index - outputs_.size()]);
}

Tensors Reference::slice(const Tensors& values, Rows rows) const {
  Tensors part = values;
  for (size_t i = 0; i < part.size(); ++i) {
    if (value_is_batched(i) && part[i].defined()) part[i] = part[i].narrow(0, rows.begin, rows.count);
  }
  return part;
}

Problem Reference::problem_with(int64_t rows) const {
  return axis_ && rows != axis_->rows ? axis_->resize(rows) : problem_;
}

std::string Reference::result_name(size_t index) const {
  if (index >= outputs_.size()) return "the gradient of " + problem_.arguments[index - outputs_.size()].name;
  if (const auto argument = outputs_[index].argument)
    return "the updated " + problem_.arguments[*argument].name;
  return outputs_.size() == 1 || outputs_[1].argument ? "the output" : fmt::format("output {}", index);
}

void Reference::screen(const Tensors& values) {
  if (!miniature_.can_screen()) return;
  if (const auto refusal = miniature_.refusal(values)) throw ReferenceFailure(*refusal);
}

// Neither is the edge's doing if it happens without: the last rows may hold indices into those before them.
void Reference::screen_edge(const Tensors& values, const std::function<Tensors()>& without_edge) {
  if (miniature_.can_screen()) {
    const auto refusal = miniature_.refusal(values, Miniature::End::last);
    if (refusal && !miniature_.refusal(without_edge(), Miniature::End::last))
      throw ReferenceFailure(*refusal);
  }
  const auto races_on = [&](const Tensors& arguments) {
    return overwrites_a_place_twice([&] { run(arguments); });
  };
  if (miniature_.may_overwrite_by_index() && races_on(values) && !races_on(without_edge()))
    throw ReferenceFailure("the reference would write two values to one place");
}

Tensors Reference::call(Use use, const Tensors& values) {
  const bool is_oracle = use != Use::reference;
  try {
    const int64_t rows = rows_of(values);
    const bool is_models = use == Use::models_oracle;
    Forward& forward = prepared_[{rows, is_models}];
    if (!forward)
      forward = (is_models ? subject_.model.oracle : subject_.model.reference)(problem_with(rows));
    const SwitchGuard guard(is_oracle ? Tf32Switches{} : subject_.tf32());
    // libtorch's own float64 convolution is a matrix product: it never smears a NaN, as a transform would.
    const auto is_double = [](const at::Tensor& value) {
      return value.defined() && value.scalar_type() == at::kDouble;
    };
    at::globalContext().setUserEnabledCuDNN(!is_oracle || std::ranges::none_of(values, is_double));
    Tensors results = invoke(forward, signature_, values, Updates::on_copies);
    // Or an assertion on the device would be laid to the candidate's next call.
    if (!is_oracle) wait_for_device(subject_.device);
    return results;
  } catch (const std::exception& error) {
    throw ReferenceFailure(
        fmt::format("the reference fails{}: {}", is_oracle ? " in float64" : "", first_line(error)));
  }
}

Tensors Reference::run_exactly(const Tensors& values) { return run_as(oracle_, values); }

Tensors Reference::run_as(Use use, const Tensors& values) {
  reseed(subject_.device, seed_);
  Tensors results = call(use, values);
  const size_t gradients = values.size() > signature_.arguments() ? signature_.arguments() : 0;
  if (results.size() != outputs_.size() + gradients)
    throw Uncheckable("the reference's number of outputs varies");
  for (size_t i = 0; i < gradients; ++i) {
    at::Tensor& gradient = results[outputs_.size() + i];
    if (signature_.differentiable[i] && !gradient.defined()) gradient = at::zeros_like(values[i]);
  }
  return results;
}

}  // namespace fusebench::check
