#include "kernels/plan/box_sinks.h"

#include <algorithm>
#include <limits>
#include <numeric>

namespace fusebench::plan {
namespace {

namespace sm90 = cuda::sm90;
using epilogue::ceil_div;

// With kMayGroup, neighbouring channels may share a value that is the same at every position.
template <bool kMayGroup>
std::optional<cuda::BoundTensor> bound_tensor(const Access& access, const Sizes& sizes) {
  auto parts = cut(access.factors, sizes);
  if (!parts) return {};
  cuda::BoundTensor tensor{access.buffer, access.dtype};
  if (Factors& channels = (*parts)[1]; kMayGroup && channels.size() == 2 && channels[1].stride == 0) {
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

// Along the layer's five dimensions.
std::optional<Sizes> window_of(const Sweep& sweep, const LayerTail& layer, const Sizes& sizes) {
  if (sweep.sizes == layer.sizes && sweep.sizes.size() >= 2 && sweep.sizes[0] == sizes[0] &&
      sweep.sizes[1] == sizes[1]) {
    Sizes window = sweep.window;
    window.insert(window.begin() + 2, sizes.size() - window.size(), 1);
    if (count_of(quotients(sizes, window)) == count_of(sweep.kept_sizes())) return window;
  }
  return window_in(sweep, sizes);
}

sm90::Stores stores_for(const sm90::BoxPlan& plan, const cuda::BoundTensor& output) {
  const int width = plan.shape.axes[2].out;
  const bool has_runs = output.strides[4] == 1 && (plan.shape.axes[1].out == 1 || output.strides[3] == width);
  return has_runs ? plan.stores_for(bytes_of(output.dtype)) : sm90::Stores::ByPosition;
}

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

// Neighbouring threads have neighbouring channels where a window is all that a tile has of one.
Sizes order_of_states(const sm90::BoxSink& sink, const Partials& partials) {
  const auto& [z, y, x] = sink.is_whole;
  const bool is_by_channel = (z || partials.sizes[2] == 1) && (y || partials.sizes[3] == 1) && x;
  return {4, is_by_channel ? 0 : 3, 3, 2, 1};
}

}  // namespace

std::optional<PlannedSink> plan_sink(const sm90::BoxPlan& plan, const LayerTail& layer, bool stores,
                                     const Sweep* sweep, int state_buffer) {
  const auto& [z, y, x] = plan.shape.axes;
  const Sizes sizes{plan.shape.batch, plan.shape.out_channels, z.out, y.out, x.out};
  const std::optional<SinkFormulas> formulas = sink_formulas(layer, stores, sweep);
  if (!formulas) return {};
  const auto stored = bound_formula(formulas->stored, sizes, bound_tensor<true>),
             before = bound_formula(formulas->before, sizes, bound_tensor<true>);
  if (!stored || !before) return {};
  PlannedSink planned{.sink = {*stored, *before},
                      .instructions = formulas->stored.instructions() + formulas->before.instructions()};
  if (stored->exists()) planned.sink.stores = stores_for(plan, stored->writes[0]);
  if (!before->exists()) return planned;
  planned.instructions += instructions_of(sweep->reducer);
  const auto window = window_of(*sweep, layer, sizes);
  const auto partials = window ? share_windows(plan, sizes, *window, planned.sink) : std::nullopt;
  if (!partials) return {};
  if (planned.sink.window == std::array{1, 1, 1}) planned.sink.stores = sm90::Stores::ByPosition;
  const Sizes ranks = order_of_states(planned.sink, *partials);
  if (!plan_outlet(*sweep, *partials, state_buffer, ranks, bound_tensor<false>, planned)) return {};
  return planned;
}

}  // namespace fusebench::plan
