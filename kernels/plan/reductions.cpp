// ATen's pooling, reductions, softmaxes and norms, each as primitives.
#include <functional>

#include "kernels/plan/lowering.h"

namespace fusebench::plan {
namespace {

using epilogue::Op;
using epilogue::Reducer;
using Results = std::vector<int>;

// Reads one call's arguments.
class Reduction {
 public:
  Reduction(Lowering& lowering, const graph::Node& node)
      : to_(lowering),
        node_(node),
        x_(to_.value(tensor(node.arguments.at(0).name))),
        sizes_(to_.sizes_of(x_)) {}

  Results over_dimensions(Reducer reducer, bool averages = false) {
    if (node_.find("other") != nullptr) return {to_.fail()};
    return plain(reducer, window_of_dimensions(), averages);
  }

  Results pool(Reducer reducer, size_t rank) {
    const Sizes kernel = numbers("kernel_size", rank);
    const Sizes stride = numbers("stride", rank);
    const Sizes dilation = numbers("dilation", rank);
    const bool tiles = kernel.size() == rank && rank <= sizes_.size() &&
                       (stride.empty() || stride == kernel) && numbers("padding", rank) == Sizes(rank, 0) &&
                       (dilation.empty() || dilation == Sizes(rank, 1));
    if (!tiles || !constant("divisor_override").isNone()) return {to_.fail()};
    Sizes window = kernel;
    window.insert(window.begin(), sizes_.size() - rank, 1);
    return quotients(sizes_, window) == output().sizes ? plain(reducer, window, reducer == Reducer::Sum)
                                                       : Results{to_.fail()};
  }

  Results adaptive_pool(Reducer reducer) {
    const Sizes& out = output().sizes;
    if (!std::ranges::equal(sizes_, out, [](int64_t from, int64_t to) { return to > 0 && from % to == 0; }))
      return {to_.fail()};
    return plain(reducer, quotients(sizes_, out), reducer == Reducer::Sum);
  }

  // With the mean.
  Results variance(bool takes_root) {
    const Sizes window = window_of_dimensions();
    const auto count = static_cast<double>(count_of(window));
    const double correction =
        node_.find("unbiased") != nullptr ? number("unbiased", 1) : number("correction", 1);
    if (count <= correction) return {to_.fail()};
    const int moments = to_.reduced(Reducer::Moments, x_, window);
    const int variance = to_.stage(Op::Multiply, to_.result(moments, 1), count / (count - correction));
    return {takes_root ? to_.stage(Op::Sqrt, variance, variance) : variance, to_.result(moments, 0)};
  }

  Results softmax(bool takes_logarithm) {
    const int sums = to_.reduced(Reducer::Exponentials, x_, window_of_dimensions());
    const auto result = [&](int which) { return to_.repeated(to_.result(sums, which), sizes_); };
    const int shifted = to_.stage(Op::Minimum, to_.stage(Op::Difference, x_, result(0)), 0.0);
    if (!takes_logarithm)
      return {to_.stage(Op::MultiplyParameter, to_.stage(Op::Exp, shifted, shifted), result(2))};
    // The last term is there for its NaN.
    return {to_.stage(Op::AddParameter, to_.stage(Op::AddParameter, shifted, result(1), -1), result(2), 0)};
  }

  Results layer_norm() { return normalised(window_of_last_dimensions(), 0); }

  Results rms_norm() {
    if (constant("eps").isNone() && output().dtype != at::kFloat) return {to_.fail()};
    const int squares = to_.stage(Op::MultiplyParameter, x_, x_);
    const int mean = Reduction(*this, squares).plain(Reducer::Sum, window_of_last_dimensions(), true)[0];
    const int padded = to_.stage(Op::Add, mean, number("eps", 0x1p-23));
    const int root = to_.stage(Op::Sqrt, padded, padded);
    const int scale = to_.stage(Op::Reciprocal, root, root);
    return {with_parameters(to_.stage(Op::MultiplyParameter, x_, to_.repeated(scale, sizes_)), 0), scale};
  }

  Results group_norm() {
    const auto groups = static_cast<int64_t>(number(node_.find("group") != nullptr ? "group" : "num_groups"));
    if (sizes_.size() < 2 || groups < 1) return {to_.fail()};
    return normalised_by_channel(1, sizes_[1] / groups);
  }

  Results instance_norm() {
    if (sizes_.size() < 2 || number("use_input_stats") == 0 || has_tensor("running_mean"))
      return {to_.fail()};
    return normalised_by_channel(1, 1);
  }

  Results batch_norm() {
    if (sizes_.size() < 2 || number("training") == 0) return {to_.fail()};
    Results results = normalised_by_channel(sizes_[0], 1);
    const bool gives_them = node_.base_name().ends_with("functional");
    if (!has_tensor("running_mean") && !has_tensor("running_var")) return results;
    const auto count = static_cast<double>(count_of(sizes_)) / static_cast<double>(sizes_[1]);
    if (count < 2 || gives_them == node_.mutates) return {to_.fail()};
    const double momentum =
        number(node_.find("momentum") != nullptr ? "momentum" : "exponential_average_factor");
    for (const auto& [name, which, factor] :
         {std::tuple{"running_mean", 0, 1.0}, {"running_var", 1, count / (count - 1)}}) {
      const int old = to_.stage(Op::Multiply, to_.value(tensor(name)), 1 - momentum);
      const int now =
          to_.stage(Op::AddParameter, old, to_.reshaped(to_.result(moments_, which), to_.sizes_of(old)),
                    momentum * factor);
      if (gives_them) results.push_back(now);
      if (!gives_them) to_.updates[tensor(name)] = now;
    }
    return results;
  }

 private:
  Reduction(const Reduction& other, int x)
      : to_(other.to_), node_(other.node_), x_(x), sizes_(other.sizes_) {}

  [[nodiscard]] const graph::Value& output() const { return to_.graph().values[node_.outputs[0]]; }

  [[nodiscard]] graph::ValueId tensor(std::string_view name) const {
    const graph::Argument* argument = node_.find(name);
    return argument != nullptr && argument->values.size() == 1 ? argument->values[0] : graph::kNoValue;
  }
  [[nodiscard]] bool has_tensor(std::string_view name) const { return tensor(name) != graph::kNoValue; }

  [[nodiscard]] c10::IValue constant(std::string_view name) const {
    return node_.find(name) == nullptr ? c10::IValue() : node_.find(name)->constant;
  }

  double number(std::string_view name, double otherwise = 0) {
    const c10::IValue value = constant(name);
    if (value.isDouble() || value.isInt() || value.isBool()) return value.toScalar().toDouble();
    return value.isNone() && !has_tensor(name) ? otherwise : to_.fail();
  }

  // One number stands for `count` of them.
  Sizes numbers(std::string_view name, size_t count = 1) {
    const c10::IValue value = constant(name);
    if (!value.isNone() && !value.isInt() && !value.isIntList()) to_.fail();
    const Sizes all =
        value.isInt() ? Sizes{value.toInt()} : (value.isIntList() ? value.toIntVector() : Sizes{});
    return all.size() == 1 ? Sizes(count, all[0]) : all;
  }

  Sizes window_of_dimensions() {
    const Sizes dimensions = numbers("dim");
    if (dimensions.empty() || sizes_.empty()) return sizes_;
    Sizes window(sizes_.size(), 1);
    for (const int64_t given : dimensions) {
      const size_t d = given < 0 ? given + sizes_.size() : given;
      window.at(d) = sizes_[d];
    }
    return window;
  }

  Sizes window_of_last_dimensions() {
    Sizes window = sizes_;
    std::fill(window.begin(),
              window.end() - std::min(std::ssize(numbers("normalized_shape")), std::ssize(window)), 1);
    return window;
  }

  Results plain(Reducer reducer, const Sizes& window, bool averages) {
    const int64_t count = count_of(window);
    if (count == 1) return {x_};
    const int reduction = to_.reduced(reducer, x_, window);
    const int first = to_.result(reduction, 0);
    if (reducer == Reducer::Exponentials)
      return {to_.stage(Op::AddParameter, first, to_.result(reduction, 1), 1)};
    return {averages ? to_.stage(Op::Multiply, first, 1 / static_cast<double>(count)) : first};
  }

  int with_parameters(int y, int trailing_ones) {
    const auto parameter = [&](const char* name) {
      return to_.broadcast(to_.value(tensor(name)), sizes_, trailing_ones);
    };
    if (has_tensor("weight")) y = to_.stage(Op::MultiplyParameter, y, parameter("weight"));
    return has_tensor("bias") ? to_.stage(Op::AddParameter, y, parameter("bias"), 1) : y;
  }

  // With the mean and the reciprocal of the deviation.
  Results normalised(const Sizes& window, int trailing_ones) {
    moments_ =
        to_.reduced(Reducer::Moments, x_, window, number(node_.find("eps") != nullptr ? "eps" : "epsilon"));
    const int mean = to_.result(moments_, 0), scale = to_.result(moments_, 2);
    const int centred = to_.stage(Op::Difference, x_, to_.repeated(mean, sizes_));
    return {with_parameters(to_.stage(Op::MultiplyParameter, centred, to_.repeated(scale, sizes_)),
                            trailing_ones),
            mean, scale};
  }

  Results normalised_by_channel(int64_t images, int64_t channels) {
    Sizes window = sizes_;
    window[0] = images, window[1] = channels;
    return normalised(window, static_cast<int>(sizes_.size()) - 2);
  }

  Lowering& to_;
  const graph::Node& node_;
  int x_;
  Sizes sizes_;
  int moments_ = 0;
};

using ReductionReading = std::function<Results(Reduction&)>;

std::map<std::string, ReductionReading, std::less<>> reduction_readings() {
  std::map<std::string, ReductionReading, std::less<>> all;
  const auto add = [&](std::initializer_list<std::string> names, auto method, auto... arguments) {
    for (const std::string& name : names)
      all[name] = [=](Reduction& call) { return (call.*method)(arguments...); };
  };
  add({"sum"}, &Reduction::over_dimensions, Reducer::Sum, false);
  add({"mean"}, &Reduction::over_dimensions, Reducer::Sum, true);
  add({"max", "amax"}, &Reduction::over_dimensions, Reducer::Max, false);
  add({"min", "amin"}, &Reduction::over_dimensions, Reducer::Min, false);
  add({"logsumexp"}, &Reduction::over_dimensions, Reducer::Exponentials, false);
  add({"var", "var_mean"}, &Reduction::variance, false);
  add({"std", "std_mean"}, &Reduction::variance, true);
  for (size_t rank = 1; rank <= 3; ++rank) {
    const std::string pool = "_pool" + std::to_string(rank) + "d";
    add({"max" + pool, "max" + pool + "_with_indices"}, &Reduction::pool, Reducer::Max, rank);
    add({"avg" + pool}, &Reduction::pool, Reducer::Sum, rank);
    add({"adaptive_max" + pool}, &Reduction::adaptive_pool, Reducer::Max);
    add({"adaptive_avg" + pool, "_adaptive_avg" + pool}, &Reduction::adaptive_pool, Reducer::Sum);
  }
  add({"softmax", "_softmax"}, &Reduction::softmax, false);
  add({"log_softmax", "_log_softmax"}, &Reduction::softmax, true);
  add({"layer_norm", "native_layer_norm"}, &Reduction::layer_norm);
  add({"rms_norm", "_fused_rms_norm"}, &Reduction::rms_norm);
  add({"group_norm", "native_group_norm"}, &Reduction::group_norm);
  add({"instance_norm"}, &Reduction::instance_norm);
  add({"batch_norm", "native_batch_norm", "cudnn_batch_norm", "_native_batch_norm_legit",
       "_native_batch_norm_legit_functional"},
      &Reduction::batch_norm);
  return all;
}

}  // namespace

std::vector<int> read_reduction(Lowering& lowering, const graph::Node& node) {
  static const auto readings = reduction_readings();
  const auto found = readings.find(node.base_name());
  if (found == readings.end() || node.find("out") != nullptr || node.inputs().empty() ||
      node.outputs.empty() || node.outputs[0] == graph::kNoValue)
    return {lowering.fail()};
  // A narrower type than the input's would round before the reduction.
  const at::ScalarType from = lowering.graph().values[node.inputs()[0]].dtype;
  const at::ScalarType to = lowering.graph().values[node.outputs[0]].dtype;
  if (from == at::kBool || (to != from && to != at::kFloat)) return {lowering.fail()};
  Reduction call(lowering, node);
  return lowering.has_failed() ? Results{} : found->second(call);
}

}  // namespace fusebench::plan
