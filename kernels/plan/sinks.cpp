#include "kernels/plan/sinks.h"

#include <algorithm>
#include <limits>
#include <numeric>

namespace fusebench::plan {
namespace {

namespace sm90 = cuda::sm90;
using epilogue::ceil_div;
using epilogue::input_ref;
using epilogue::Ref;

// With `may_group`, neighbouring channels may share a value that is the same at every position.
std::optional<cuda::BoundTensor> bound_tensor(const Access& access, const Sizes& sizes, bool may_group) {
  auto parts = cut(access.factors, sizes);
  if (!parts) return {};
  cuda::BoundTensor tensor{access.buffer, access.dtype};
  if (Factors& channels = (*parts)[1]; may_group && channels.size() == 2 && channels[1].stride == 0) {
    tensor.strides[sm90::kBoxDimensions] = static_cast<int>(channels[1].size);
    channels.pop_back();
  }
  int64_t span = 0;
  for (size_t d = 0; d < parts->size(); ++d) {
    const Factors& part = (*parts)[d];
    if (part.empty()) continue;
    const bool is_grouped = tensor.strides[sm90::kBoxDimensions] != 0;
    if (d > 0) span += (part[0].size - 1) * part[0].stride;
    if (part.size() > 1 || (d >= 2 && is_grouped && part[0].stride != 0) ||
        std::max(span, part[0].stride) > std::numeric_limits<int>::max())
      return {};
    tensor.strides.at(d) = static_cast<int>(part[0].stride);
  }
  return tensor;
}

std::optional<cuda::BoundFormula> bound_formula(const Formula& formula, const Sizes& sizes, bool may_group) {
  cuda::BoundFormula bound{formula.expression};
  for (const auto& [accesses, tensors] :
       {std::pair{&formula.reads, &bound.reads}, {&formula.writes, &bound.writes}}) {
    for (const Access& access : *accesses) {
      const auto tensor = bound_tensor(access, sizes, may_group);
      if (!tensor) return {};
      tensors->push_back(*tensor);
    }
  }
  return formula.fits_a_kernel() ? std::optional(bound) : std::nullopt;
}

// `first`, and then `second` with its output for the layer's result.
std::optional<Formula> composed(Formula first, Formula second, const Access& result) {
  // A plain pass does not use what it is given.
  const int given = second.expression.inputs - static_cast<int>(second.reads.size());
  second.reads.insert(second.reads.begin(), given, result);
  const Ref value = first.expression.outputs[0];
  first.expression.outputs = first.absorb(
      second, [&](const Access& read) { return read == result ? std::optional(value) : std::nullopt; });
  first.writes = second.writes;
  return first.expression.outputs.size() > 1 || first.reads_buffer(result.buffer) ? std::nullopt
                                                                                  : std::optional(first);
}

// Along the layer's five dimensions.
std::optional<Sizes> window_of(const Sweep& sweep, const LayerTail& layer, const Sizes& sizes) {
  if (sweep.sizes == layer.sizes && sweep.sizes.size() >= 2 && sweep.sizes[0] == sizes[0] &&
      sweep.sizes[1] == sizes[1]) {
    Sizes window = sweep.window;
    window.insert(window.begin() + 2, sizes.size() - window.size(), 1);
    if (count_of(quotients(sizes, window)) == count_of(sweep.kept_sizes())) return window;
  }
  const Sizes kept = sweep.kept_sizes();
  if (count_of(kept) * count_of(sweep.window) != count_of(sizes)) return {};
  const auto parts = cut(repeated(contiguous(count_of(kept)), kept, sweep.sizes).value(), sizes);
  if (!parts) return {};
  Sizes window;
  for (Factors part : *parts) {
    window.push_back(!part.empty() && part.back().stride == 0 ? part.back().size : 1);
    if (window.back() > 1) part.pop_back();
    if (part.size() > 1 || (!part.empty() && part[0].stride == 0)) return {};
  }
  return window;
}

sm90::Stores stores_for(const sm90::BoxPlan& plan, const cuda::BoundTensor& output) {
  const int width = plan.shape.axes[2].out;
  const bool has_runs = output.strides[4] == 1 && (plan.shape.axes[1].out == 1 || output.strides[3] == width);
  return has_runs ? plan.stores_for(bytes_of(output.dtype)) : sm90::Stores::ByPosition;
}

struct Partials {
  Sizes sizes, window;
};

// Gives the sink as much of each window as a tile holds.
std::optional<Partials> share_windows(const sm90::BoxPlan& plan, const Sizes& sizes, const Sizes& window,
                                      sm90::BoxSink& sink) {
  Partials rest{sizes, window};
  if (window[1] == sizes[1] && count_of(window) == window[1]) {
    rest.sizes[1] = rest.window[1] =
        ceil_div(sizes[1], std::min(plan.tiling.columns, sm90::kMostSliceColumns));
    return rest;
  }
  for (size_t a = 0; a < 3; ++a) {
    const sm90::BoxSide& side = plan.sides.at(a);
    const int64_t size = sizes[2 + a], length = window[2 + a];
    sink.is_whole.at(a) = length == size && size > 1;
    if (sink.is_whole.at(a)) {
      sink.window.at(a) = side.extent();
      rest.sizes[2 + a] = rest.window[2 + a] = int64_t{plan.geometry.axes[a].boxes.value} * side.passes();
    } else {
      sink.window.at(a) = side.passes() > 1 ? 1 : static_cast<int>(std::gcd(length, side.extent()));
      rest.window[2 + a] = length / sink.window.at(a);
      rest.sizes[2 + a] = size / length * rest.window[2 + a];
    }
    sink.partials.at(a) = static_cast<int>(rest.sizes[2 + a]);
  }
  return sink.window == std::array{1, 1, 1} ? std::nullopt : std::optional(rest);
}

bool plan_outlet(const Sweep& sweep, const Partials& partials, int state_buffer, PlannedSink& planned) {
  cuda::BoundOutlet& outlet = planned.sink.outlet;
  outlet = {.reducer = sweep.reducer, .epsilon = sweep.epsilon};
  if (const auto after = bound_formula(sweep.after, partials.sizes, false);
      after && count_of(partials.window) == 1) {
    outlet.after = *after;
    return true;
  }
  // Neighbouring threads have neighbouring channels where a window is all that a tile has of one.
  const auto& [z, y, x] = planned.sink.is_whole;
  const bool is_by_channel = (z || partials.sizes[2] == 1) && (y || partials.sizes[3] == 1) && x;
  const Access states{state_buffer, epilogue::Dtype::Float32,
                      dense_by(partials.sizes, {4, is_by_channel ? 0 : 3, 3, 2, 1})};
  outlet.states = bound_tensor(states, partials.sizes, false);
  planned.finish = finishing(sweep, states, partials.sizes, partials.window);
  planned.state_bytes = count_of(partials.sizes) * state_bytes(sweep.reducer);
  return outlet.states.has_value();
}

}  // namespace

LayerTail layer_tail(const epilogue::Expression& tail, const std::vector<TensorLayout>& operands,
                     int first_operand, const TensorLayout& result, int result_buffer) {
  LayerTail layer{result.sizes, access_to(result_buffer, result, result.sizes), {.expression = tail}};
  for (const TensorLayout& operand : operands)
    layer.tail.reads.push_back(access_to(first_operand++, operand, result.sizes));
  return layer;
}

std::optional<PlannedSink> plan_sink(const sm90::BoxPlan& plan, const LayerTail& layer, bool stores,
                                     const Sweep* sweep, int state_buffer) {
  constexpr std::array kReducerInstructions{0.0, 1.0, 1.0, 1.0, 6.0, 5.0};
  const auto& [z, y, x] = plan.shape.axes;
  const Sizes sizes{plan.shape.batch, plan.shape.out_channels, z.out, y.out, x.out};
  if (sweep != nullptr &&
      (count_of(sweep->sizes) != count_of(sizes) || sweep->after.reads_buffer(layer.result.buffer) ||
       (sweep->reduces() ? sweep->again.exists() : stores)))
    return {};
  std::optional<Formula> stored = Formula{}, before = Formula{};
  if (stores) stored = layer.tail, stored->writes = {layer.result};
  if (sweep != nullptr && !sweep->reduces()) stored = composed(layer.tail, sweep->again, layer.result);
  if (sweep != nullptr && sweep->reduces())
    before = composed(stores ? Formula{{.inputs = 1, .outputs = {input_ref(0)}}} : layer.tail, sweep->before,
                      layer.result);
  if (!stored || !before || stored->reads.size() + before->reads.size() > cuda::kMostReads ||
      (stored->exists() && stored->writes[0].dtype == epilogue::Dtype::Bool))
    return {};
  const auto bound_stored = bound_formula(*stored, sizes, true),
             bound_before = bound_formula(*before, sizes, true);
  if (!bound_stored || !bound_before) return {};
  PlannedSink planned{.sink = {*bound_stored, *bound_before},
                      .instructions = stored->instructions() + before->instructions()};
  if (stored->exists()) planned.sink.stores = stores_for(plan, bound_stored->writes[0]);
  if (!before->exists()) return planned;
  planned.instructions += kReducerInstructions.at(static_cast<size_t>(sweep->reducer));
  const auto window = window_of(*sweep, layer, sizes);
  const auto partials = window ? share_windows(plan, sizes, *window, planned.sink) : std::nullopt;
  if (planned.sink.window == std::array{1, 1, 1}) planned.sink.stores = sm90::Stores::ByPosition;
  return partials && plan_outlet(*sweep, *partials, state_buffer, planned) ? std::optional(planned)
                                                                           : std::nullopt;
}

}  // namespace fusebench::plan
