#include "kernels/graph/maps.h"

#include <torch/version.h>

#include <algorithm>
#include <functional>
#include <map>

namespace fusebench::graph {
namespace {

using epilogue::Op;
using epilogue::Ref;

// Reads one call's arguments into an expression.
class MapReader {
 public:
  MapReader(const Graph& graph, Node& node) : graph_(graph), node_(node) {}

  epilogue::Expression& map() { return node_.map; }
  [[nodiscard]] bool has_failed() const { return has_failed_; }
  [[nodiscard]] const Value& result() const { return graph_.values[node_.outputs[0]]; }

  Ref fail() {
    has_failed_ = true;
    return epilogue::input_ref(0);
  }

  [[nodiscard]] bool has(std::string_view name) const {
    const Argument* argument = node_.find(name);
    return argument != nullptr && (tensor(name) != nullptr || !argument->constant.isNone());
  }

  [[nodiscard]] const Value* tensor(std::string_view name) const {
    const Argument* argument = node_.find(name);
    const bool is_one =
        argument != nullptr && argument->values.size() == 1 && argument->values[0] != kNoValue;
    return is_one ? &graph_.values[argument->values[0]] : nullptr;
  }

  [[nodiscard]] std::optional<double> scalar(std::string_view name) const {
    if (const Value* value = tensor(name)) return value->constant;
    const c10::IValue constant = has(name) ? node_.find(name)->constant : c10::IValue();
    if (!constant.isDouble() && !constant.isInt() && !constant.isBool()) return std::nullopt;
    return constant.toScalar().toDouble();
  }

  double number(std::string_view name, double otherwise = 0) {
    if (!has(name)) return otherwise;
    return scalar(name) ? scalar(name).value_or(0) : fail();
  }

  [[nodiscard]] std::string text(std::string_view name) const {
    return has(name) && node_.find(name)->constant.isString() ? node_.find(name)->constant.toStringRef() : "";
  }

  Ref operator[](std::string_view name) { return operand(name, 0); }
  Ref x() { return operand(first_name(), 0); }
  [[nodiscard]] const std::string& first_name() const { return node_.arguments.at(0).name; }

  Ref operand(std::string_view name, int trailing_ones) {
    if (const auto constant = scalar(name)) return map().constant(*constant);
    const Value* value = tensor(name);
    if (value == nullptr || value->device != result().device ||
        !(is_float(value->dtype) || value->dtype == at::kBool))
      return fail();
    const Operand wanted{node_.find(name)->values[0], trailing_ones};
    const auto index = static_cast<int>(std::ranges::find(node_.operands, wanted) - node_.operands.begin());
    if (index == map().inputs) node_.operands.push_back(wanted), ++map().inputs;
    return epilogue::input_ref(index);
  }

 private:
  const Graph& graph_;
  Node& node_;
  bool has_failed_ = false;
};

using Reading = std::function<Ref(MapReader&)>;

Reading stage(Op op, double a = 0, double b = 0) {
  return [=](MapReader& call) { return call.map().unary(op, call.x(), a, b); };
}

// The stage with a constant, if either side is one.
Ref commutative(MapReader& call, Op with_constant, Op with_tensor) {
  if (const auto constant = call.scalar("other")) return call.map().unary(with_constant, call.x(), *constant);
  if (const auto constant = call.scalar("self"))
    return call.map().unary(with_constant, call["other"], *constant);
  const Ref x = call.x();
  return call.map().binary(with_tensor, x, call["other"]);
}

Ref add(MapReader& call, std::string_view first, std::string_view second, double sign) {
  const double alpha = sign * call.number("alpha", 1);
  if (const auto constant = call.scalar(second))
    return call.map().unary(Op::Add, call[first], alpha * *constant);
  if (const auto constant = call.scalar(first))
    return call.map().unary(
        Op::Add, alpha == 1 ? call[second] : call.map().unary(Op::Multiply, call[second], alpha), *constant);
  const Ref x = call[first];
  return call.map().binary(Op::AddParameter, x, call[second], alpha);
}

Ref binary(MapReader& call, Op op, std::string_view second = "other") {
  const Ref x = call.x();
  return call.map().binary(op, x, call[second]);
}

bool has_float_reciprocal(double value) {
  return value == 0 || !std::isfinite(value) || std::isnormal(static_cast<float>(1 / value));
}

// By the reciprocal, as libtorch divides by a scalar on CUDA.
Ref divide(MapReader& call) {
  if (call.has("rounding_mode")) return call.fail();
  if (const auto constant = call.scalar("other"); constant && has_float_reciprocal(*constant))
    return call.map().unary(Op::Multiply, call.x(), 1 / *constant);
  return binary(call, Op::DivideByParameter);
}

Ref clamp(MapReader& call) {
  const double low = call.number("min", -HUGE_VAL);
  return call.map().unary(as_in_this_torch(Op::Clamp), call.x(), low, call.number("max", HUGE_VAL));
}

Ref power(MapReader& call) {
  const double exponent = call.number("exponent");
  const Ref x = call.x();
  epilogue::Expression& map = call.map();
  if (exponent == 2) return map.binary(Op::MultiplyParameter, x, x);
  if (exponent == 3) return map.binary(Op::MultiplyParameter, map.binary(Op::MultiplyParameter, x, x), x);
  if (exponent == 0.5) return map.unary(Op::Sqrt, x);
  if (exponent == -0.5) return map.unary(Op::Reciprocal, map.unary(Op::Sqrt, x));
  return exponent == 0 ? call.fail() : map.unary(Op::Power, x, exponent);
}

Ref softplus(MapReader& call) {
  const double beta = call.number("beta", 1);
  epilogue::Expression& map = call.map();
  if (call.number("threshold", 20) != 20) return call.fail();
  if (beta == 1) return map.unary(Op::Softplus, call.x());
  return map.unary(Op::Multiply, map.unary(Op::Softplus, map.unary(Op::Multiply, call.x(), beta)), 1 / beta);
}

Ref select(MapReader& call, Ref condition, Ref if_true, Ref if_false) {
  const Ref kept = call.map().binary(Op::KeepWhere, if_true, condition, 1);
  return call.map().binary(Op::AddParameter, kept, call.map().binary(Op::KeepWhere, if_false, condition, 0),
                           1);
}

Reading selection(const char* condition, const char* if_true, const char* if_false) {
  return [=](MapReader& call) {
    const std::array refs{call[condition], call[if_true], call[if_false]};
    return select(call, refs[0], refs[1], refs[2]);
  };
}

double rounded(double value, at::ScalarType dtype) {
  if (dtype == at::kHalf) return c10::Half(static_cast<float>(value));
  if (dtype == at::kBFloat16) return c10::BFloat16(static_cast<float>(value));
  return dtype == at::kDouble ? value : static_cast<float>(value);
}

// libtorch brings both sides to one type first, which for a constant is the other side's.
Reading comparison(Op op, bool is_reversed) {
  return [=](MapReader& call) {
    const auto side = [&](const char* name, const char* opposite) {
      const Value* other = call.scalar(opposite) ? nullptr : call.tensor(opposite);
      const std::optional<double> constant = call.scalar(name);
      if (constant)
        return other != nullptr && other->dim() > 0 ? call.map().constant(rounded(*constant, other->dtype))
                                                    : call.fail();
      return other != nullptr && call.tensor(name) != nullptr && call.tensor(name)->dtype != other->dtype
                 ? call.fail()
                 : call[name];
    };
    const Ref x = side("self", "other");
    const Ref other = side("other", "self");
    return is_reversed ? call.map().binary(op, other, x) : call.map().binary(op, x, other);
  };
}

Ref copy(MapReader& call) { return is_float(call.result().dtype) ? call.x() : call.fail(); }

// Only with running statistics, where it is pointwise.
Ref batch_norm(MapReader& call) {
  if (call.number("training") != 0 || call.result().dim() < 2) return call.fail();
  const auto channel = [&](const char* name) {
    return call.operand(name, static_cast<int>(call.result().dim()) - 2);
  };
  epilogue::Expression& map = call.map();
  const Ref x = call.x();
  const Ref centred = map.binary(Op::AddParameter, x, channel("running_mean"), -1);
  const double epsilon = call.number(call.has("eps") ? "eps" : "epsilon");
  const Ref spread = map.unary(Op::Sqrt, map.unary(Op::Add, channel("running_var"), epsilon));
  const Ref scale = call.has("weight") ? map.binary(Op::DivideByParameter, channel("weight"), spread)
                                       : map.unary(Op::Reciprocal, spread);
  const Ref scaled = map.binary(Op::MultiplyParameter, centred, scale);
  return call.has("bias") ? map.binary(Op::AddParameter, scaled, channel("bias"), 1) : scaled;
}

const std::map<std::string_view, Reading>& readings() {
  static const std::map<std::string_view, Reading> all{
      {"add", [](MapReader& call) { return add(call, "self", "other", 1); }},
      {"sub", [](MapReader& call) { return add(call, "self", "other", -1); }},
      {"rsub", [](MapReader& call) { return add(call, "other", "self", -1); }},
      {"mul", [](MapReader& call) { return commutative(call, Op::Multiply, Op::MultiplyParameter); }},
      {"minimum", [](MapReader& call) { return commutative(call, Op::Minimum, Op::MinimumParameter); }},
      {"maximum", [](MapReader& call) { return binary(call, Op::MaximumParameter); }},
      {"div", divide},
      {"pow", power},
      {"square", [](MapReader& call) { return binary(call, Op::MultiplyParameter, "self"); }},
      {"rsqrt", [](MapReader& call) { return call.map().unary(Op::Reciprocal, stage(Op::Sqrt)(call)); }},
      {"neg", stage(Op::Multiply, -1)},
      {"abs", stage(Op::Abs)},
      {"exp", stage(Op::Exp)},
      {"expm1", stage(Op::Expm1)},
      {"log", stage(Op::Log)},
      {"log1p", stage(Op::Log1p)},
      {"sqrt", stage(Op::Sqrt)},
      {"reciprocal", stage(Op::Reciprocal)},
      {"erf", stage(Op::Erf)},
      {"sin", stage(Op::Sin)},
      {"cos", stage(Op::Cos)},
      {"relu", stage(Op::Relu)},
      {"relu6", stage(Op::Hardtanh, 0, 6)},
      {"sigmoid", stage(Op::Sigmoid)},
      {"tanh", stage(Op::Tanh)},
      {"silu", stage(Op::Swish)},
      {"mish", stage(Op::Mish)},
      {"hardsigmoid", stage(Op::Hardsigmoid)},
      {"hardswish", stage(Op::Hardswish)},
      {"selu", stage(Op::Elu, 1.6732632423543772, 1.0507009873554805)},
      {"elu",
       [](MapReader& call) {
         if (call.number("input_scale", 1) != 1) return call.fail();
         return stage(Op::Elu, call.number("alpha", 1), call.number("scale", 1))(call);
       }},
      {"gelu",
       [](MapReader& call) {
         return stage(call.text("approximate") == "tanh" ? Op::GeluTanh : Op::Gelu)(call);
       }},
      {"leaky_relu",
       [](MapReader& call) { return stage(Op::LeakyRelu, call.number("negative_slope"))(call); }},
      {"hardtanh",
       [](MapReader& call) {
         return stage(Op::Hardtanh, call.number("min_val"), call.number("max_val"))(call);
       }},
      {"softplus", softplus},
      {"clamp", clamp},
      {"clamp_min", clamp},
      {"clamp_max", clamp},
      {"where", selection("condition", "self", "other")},
      {"masked_fill", selection("mask", "value", "self")},
      {"gt", comparison(Op::Greater, false)},
      {"lt", comparison(Op::Greater, true)},
      {"ge", comparison(Op::AtLeast, false)},
      {"le", comparison(Op::AtLeast, true)},
      {"eq", comparison(Op::Equal, false)},
      {"detach", stage(Op::Detach)},
      {"clone", copy},
      {"to", copy},
      {"_to_copy", copy},
      {"convert_element_type", copy},
      {"batch_norm", batch_norm},
      {"native_batch_norm", batch_norm},
      {"cudnn_batch_norm", batch_norm},
      {"_native_batch_norm_legit_no_training", batch_norm}};
  return all;
}

}  // namespace

bool is_float(at::ScalarType dtype) {
  return dtype == at::kFloat || dtype == at::kDouble || dtype == at::kHalf || dtype == at::kBFloat16;
}

// From 2.14 on, libtorch's clamp has no gradient at its bounds.
Op as_in_this_torch(Op op) {
#if TORCH_VERSION_MAJOR > 2 || TORCH_VERSION_MINOR >= 14
  if (op == Op::Clamp) return Op::OpenClamp;
  if (op == Op::ClampedHardswish) return Op::Hardswish;
#endif
  return op;
}

bool read_map(const Graph& graph, Node& node) {
  const auto found = readings().find(node.base_name());
  if (found == readings().end() || node.find("out") != nullptr) return false;
  MapReader call(graph, node);
  const Ref result = found->second(call);
  node.map.outputs = {result};
  // Sums and products of booleans are logic, which no stage computes.
  const bool compares =
      result >= 0 && node.map.steps[result].op >= Op::Greater && node.map.steps[result].op <= Op::Equal;
  return !call.has_failed() && !node.operands.empty() &&
         (compares ? call.result().dtype == at::kBool : is_float(call.result().dtype));
}

}  // namespace fusebench::graph
