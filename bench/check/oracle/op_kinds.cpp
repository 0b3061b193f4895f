#include "bench/check/oracle/op_kinds.h"

#include <algorithm>

#include "bench/check/device/dtypes.h"

namespace fusebench::check {

bool is_cudnn_op(const c10::FunctionSchema& op) {
  const auto names = {"aten::convolution", "aten::lstm", "aten::gru", "aten::rnn_tanh", "aten::rnn_relu"};
  return std::ranges::count(names, op.name()) > 0;
}

bool is_product(const c10::FunctionSchema& op) {
  const auto names = {"aten::mm", "aten::bmm", "aten::addmm", "aten::baddbmm",
                      "aten::scaled_dot_product_attention"};
  return is_cudnn_op(op) || std::ranges::count(names, op.name()) > 0;
}

bool sums_exponentials(const c10::FunctionSchema& op) {
  return op.name().ends_with("softmax") || op.name().ends_with("sumexp");
}

bool takes_a_sentinel(const c10::FunctionSchema& op) {
  return std::ranges::any_of(kSentinelNames,
                             [&](const char* name) { return op.argumentIndexWithName(name).has_value(); });
}

bool asserts_on_reals(const c10::FunctionSchema& op) {
  const auto words = {"binary_cross_entropy", "multinomial", "bernoulli", "poisson", "assert"};
  return std::ranges::any_of(words,
                             [&](const char* word) { return op.name().find(word) != std::string::npos; }) &&
         !op.name().ends_with("with_logits");
}

// What an op of the user's own does is unknown. The indices that ATen makes for itself are valid.
bool may_assert(const OpCall& call) {
  if (asserts_on_reals(call.schema)) return true;
  const std::string& name = call.schema.name();
  const auto is_integer = [](const c10::IValue& input) {
    return input.isTensor() && input.toTensor().defined() &&
           !input.toTensor().unsafeGetTensorImpl()->is_wrapped_number() &&
           c10::isIntegralType(input.toTensor().scalar_type(), /*includeBool=*/false);
  };
  // A batch norm counts its batches with add_.
  return call.is_outermost && name != "aten::add_" &&
         (!name.starts_with("aten::") || name.find("index") != std::string::npos ||
          std::ranges::any_of(call.inputs, is_integer));
}

bool may_have_a_kink(const OpCall& call) {
  const std::string& name = call.schema.name();
  const auto has = [&](const char* word) { return name.find(word) != std::string::npos; };
  const auto words = {"elu",      "clamp",       "clip",  "hard",  "abs",       "min",      "threshold",
                      "softplus", "sign",        "sgn",   "sort",  "topk",      "kthvalue", "median",
                      "mode",     "shrink",      "l1",    "huber", "hinge",     "margin",   "floor",
                      "ceil",     "round",       "trunc", "frac",  "remainder", "fmod",     "vector_norm",
                      "dist",     "grid_sample", "rnn"};
  const auto comparisons = {"aten::gt", "aten::ge", "aten::lt", "aten::le"};
  const bool compares_reals = std::ranges::count(comparisons, name) > 0 && call.inputs[0].isTensor() &&
                              is_real(call.inputs[0].toTensor());
  return compares_reals || !name.starts_with("aten::") || (has("max") && !has("softmax")) ||
         std::ranges::any_of(words, has);
}

}  // namespace fusebench::check
