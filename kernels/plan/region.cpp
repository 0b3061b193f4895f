#include "kernels/plan/region.h"

#include <fmt/format.h>

#include <algorithm>

#include "kernels/plan/numbers.h"

namespace fusebench::plan {
namespace {

template <class Channel, class Self>
void pass_region(Channel& channel, Self& region) {
  auto& layer = region.layer;
  pass_fields(channel, layer.kind, layer.transposed, layer.has_bias, layer.groups);
  pass_lists(channel, layer.stride, layer.padding, layer.dilation, layer.output_padding);
  channel.field(region.tail.inputs);
  channel.length(region.tail.steps);
  for (auto& term : region.tail.steps)
    pass_fields(channel, term.op, term.part, term.x, term.p, term.gradient, term.a, term.b);
  pass_lists(channel, region.tail.outputs, region.trailing_ones, region.output_dtypes, region.order);
  channel.field(region.engine);
}

void validate(const Region& region) {
  using namespace epilogue;
  const auto& [layer, tail, trailing_ones, dtypes, order, engine, is_summed] = region;
  require(is_up_to(layer.kind, graph::Contraction::Kind::Convolution) && is_up_to(engine, Engine::Cudnn));
  require(layer.is_convolution() ? layer.spatial_dimensions() >= 1 && layer.groups > 0
                                 : layer.stride.empty());
  for (const auto* list : {&layer.padding, &layer.dilation, &layer.output_padding})
    require(list->size() == layer.stride.size());
  require(std::ranges::all_of(layer.stride, [](int64_t stride) { return stride > 0; }));
  require(tail.inputs >= 1 && tail.inputs <= kMaxTailInputs && tail.steps.size() <= kMaxTailSteps &&
          std::ssize(trailing_ones) == region.operands());
  require(std::ranges::all_of(trailing_ones, [](int64_t count) { return is_up_to(count, int64_t{64}); }));
  require(!tail.outputs.empty() && tail.outputs.size() == dtypes.size());
  for (const Dtype dtype : dtypes) require(is_up_to(dtype, Dtype::Bool));
  Ref steps = 0;
  const auto exists = [&](Ref ref) { return ref >= -tail.inputs && ref < steps; };
  for (const Term& term : tail.steps) {
    require(is_up_to(term.op, Op::Count) && term.op != Op::Count && is_up_to(term.part, Part::ByParameter));
    require(exists(term.x) && exists(term.p) && exists(term.gradient));
    ++steps;
  }
  require(std::ranges::all_of(tail.outputs, exists));
  for (int64_t dimension = 0; dimension < std::ssize(order); ++dimension)
    require(std::ranges::count(order, dimension) == 1);
}

}  // namespace

std::string encode(const Region& region) {
  NumberWriter writer;
  pass_region(writer, region);
  if (region.is_summed) writer.field(region.is_summed);
  return std::move(writer.text);
}

Region decode(std::string_view text) {
  NumberReader reader{text};
  Region region;
  pass_region(reader, region);
  // Optional, since torch.compile's cache on disk keeps such text from one version of ours to the next.
  if (!reader.text.empty()) reader.field(region.is_summed);
  require(reader.text.empty());
  validate(region);
  return region;
}

std::string describe(const Region& region) {
  const graph::Contraction& layer = region.layer;
  std::string text = layer.exists() ? "linear" : "pointwise";
  if (layer.is_convolution())
    text = fmt::format("conv{}{}d", layer.transposed ? "_transpose" : "", layer.spatial_dimensions());
  if (!region.tail.steps.empty()) text += ": " + describe(region.tail, layer.exists());
  if (region.tail.outputs.size() > 1) text += fmt::format(", with {} outputs", region.tail.outputs.size());
  return text;
}

}  // namespace fusebench::plan
