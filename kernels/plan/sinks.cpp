#include "kernels/plan/sinks.h"

namespace fusebench::plan {
namespace {

using epilogue::input_ref;
using epilogue::Ref;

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

}  // namespace

LayerTail layer_tail(const epilogue::Expression& tail, const std::vector<TensorLayout>& operands,
                     int first_operand, const TensorLayout& result, int result_buffer) {
  LayerTail layer{result.sizes, access_to(result_buffer, result, result.sizes), {.expression = tail}};
  for (const TensorLayout& operand : operands)
    layer.tail.reads.push_back(access_to(first_operand++, operand, result.sizes));
  return layer;
}

std::optional<SinkFormulas> sink_formulas(const LayerTail& layer, bool stores, const Sweep* sweep) {
  if (sweep != nullptr &&
      (count_of(sweep->sizes) != count_of(layer.sizes) || sweep->after.reads_buffer(layer.result.buffer) ||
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
  return SinkFormulas{*stored, *before};
}

std::optional<Sizes> window_in(const Sweep& sweep, const Sizes& sizes) {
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

double instructions_of(epilogue::Reducer reducer) {
  return std::array{0.0, 1.0, 1.0, 1.0, 6.0, 5.0}.at(static_cast<size_t>(reducer));
}

std::optional<cuda::BoundFormula> bound_formula(const Formula& formula, const Sizes& sizes, Binder bind) {
  cuda::BoundFormula bound{formula.expression};
  for (const auto& [accesses, tensors] :
       {std::pair{&formula.reads, &bound.reads}, {&formula.writes, &bound.writes}}) {
    for (const Access& access : *accesses) {
      const auto tensor = bind(access, sizes);
      if (!tensor) return {};
      tensors->push_back(*tensor);
    }
  }
  return formula.fits_a_kernel() ? std::optional(bound) : std::nullopt;
}

}  // namespace fusebench::plan
