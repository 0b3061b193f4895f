#include "kernels/cuda/kernel_names.h"

#include <algorithm>
#include <limits>
#include <vector>

#include "kernels/epilogue/traits.h"

namespace fusebench::cuda {
namespace {

using Words = std::vector<std::string>;

// By hand, because a GPU waits for this in every call, and a formatter's code is not in the cache by then.
std::string instance_of(std::string_view name, const Words& arguments) {
  std::string text(name);
  text += '<';
  for (const std::string& argument : arguments)
    (text += &argument == arguments.data() ? "" : ",") += argument;
  return text += '>';
}

template <class Number>
std::string word(Number number) {
  return std::to_string(static_cast<int>(number));
}

// A chain's last stage may have a cheaper form, whose error the rounding of the products or of the result
// hides.
enum class Ending { Exact, AfterTf32, Coarse, CoarseEvenTanh };

Ending ending_for(sm90::Products products) {
  if (element_bytes(products) == 2) return Ending::Coarse;
  return products == sm90::Products::Tf32 ? Ending::AfterTf32 : Ending::Exact;
}

std::string stage_name(epilogue::Op op, Ending ending) {
  if (op == epilogue::Op::Gelu && ending >= Ending::Coarse) return "CoarseGelu";
  if (op == epilogue::Op::Tanh && ending != Ending::Exact)
    return ending == Ending::CoarseEvenTanh ? "CoarseTanh" : "ShortTanh";
  return std::string("stages::").append(traits(op).name);
}

bool lies_in_vectors(const epilogue::TailInput& input) {
  return reinterpret_cast<uintptr_t>(input.data) % 16 == 0 && input.dtype != epilogue::Dtype::Bool &&
         (input.access == epilogue::Access::Dense ||
          (input.access == epilogue::Access::ByChannel && input.channel_stride == 1));
}

std::string fixed_tail(const epilogue::TailPass& pass, int given_inputs, bool takes_vectors = false) {
  Words reads, steps, writes;
  for (int i = given_inputs; i < pass.input_count; ++i) {
    const epilogue::TailInput& input = pass.inputs[i];
    reads.push_back(instance_of(takes_vectors && lies_in_vectors(input) ? "VectorRead" : "Read",
                                {word(input.dtype), word(input.access)}));
  }
  for (int i = 0; i < pass.step_count; ++i) {
    const auto [op, part, x, p, gradient] = pass.steps[i];
    steps.push_back(
        instance_of("Do", {stage_name(op, Ending::Exact), word(part), word(x), word(p), word(gradient)}));
  }
  for (int i = 0; i < pass.output_count; ++i)
    writes.push_back(instance_of("Write", {word(pass.outputs[i].dtype), word(pass.outputs[i].value)}));
  return instance_of("FixedTail",
                     {instance_of("List", reads), instance_of("List", steps), instance_of("List", writes)});
}

std::string engine_tail(const Finish& finish, Ending ending = Ending::Exact, bool takes_vectors = false) {
  if (finish.tail != nullptr) return fixed_tail(*finish.tail, 1, takes_vectors);
  const auto& chain = finish.epilogue.chain;
  Words stages;
  for (int i = 0; i < chain.size; ++i)
    stages.push_back(stage_name(chain.steps[i].op, i + 1 == chain.size ? ending : Ending::Exact));
  return instance_of("FixedChain", stages);
}

std::string tensor_type(const BoundTensor& tensor, int value = 0) {
  int mask = 0;
  for (int d = 0; d < kMostDimensions; ++d) mask += tensor.strides.at(d) != 0 ? 1 << d : 0;
  return instance_of("Tensor", {word(tensor.dtype), word(mask), word(value)});
}

std::string formula_type(const BoundFormula& formula, Ending ending = Ending::Exact) {
  const epilogue::Expression& expression = formula.expression;
  const auto number = [&](epilogue::Ref ref) { return ref < 0 ? -1 - ref : expression.inputs + ref; };
  Words reads, steps, writes;
  for (const BoundTensor& tensor : formula.reads) reads.push_back(tensor_type(tensor));
  for (const epilogue::Term& term : expression.steps) {
    steps.push_back(
        instance_of("Do", {stage_name(term.op, &term == &expression.steps.back() ? ending : Ending::Exact),
                           "0", word(number(term.x)), word(number(term.p)), "0"}));
  }
  for (size_t i = 0; i < expression.outputs.size(); ++i)
    writes.push_back(tensor_type(i < formula.writes.size() ? formula.writes[i] : BoundTensor{},
                                 number(expression.outputs[i])));
  return instance_of("Formula", {word(expression.inputs - std::ssize(reads)), instance_of("List", reads),
                                 instance_of("List", steps), instance_of("List", writes)});
}

std::string outlet_type(const BoundOutlet& outlet) {
  return instance_of("Outlet",
                     {std::string("fusebench::epilogue::reducers::").append(name_of(outlet.reducer)),
                      outlet.states ? tensor_type(*outlet.states) : "void", formula_type(outlet.after)});
}

std::string sink_type(const MatrixSink& sink) {
  return instance_of("PieceSink",
                     {formula_type(sink.stored), formula_type(sink.before), word(sink.window.row),
                      word(sink.window.column), outlet_type(sink.outlet)});
}

KernelName split_gemm_with(const std::string& tail) {
  return {"kernels/cuda/sm90_gemm_split.cuh", instance_of("sm90::splitting::gemm", {tail})};
}

KernelName product_with(const sm90::ProductPlan& plan, const std::string& tail) {
  const sm90::ProductTiling& tiling = plan.tiling;
  const std::string structure =
      instance_of("sm90::streaming::Structure",
                  {word(plan.products), word(plan.is_scaled), word(tiling.blocks), word(tiling.columns),
                   word(tiling.takes_turns), word(tiling.feed == sm90::Feed::Planes), word(tiling.step_bytes),
                   word(plan.output_order()), word(tiling.parts > 1), word(tiling.shares_taps)});
  return {"kernels/cuda/sm90_product.cuh", instance_of("sm90::streaming::product", {structure, tail})};
}

}  // namespace

KernelName tail_pass_kernel(const epilogue::TailPass& pass) {
  const bool is_huge = pass.extent.elements() > std::numeric_limits<uint32_t>::max();
  return {"kernels/cuda/tail_pass.cuh",
          instance_of("tail_pass", {pass.is_double() ? "double" : "float", is_huge ? "uint64_t" : "uint32_t",
                                    fixed_tail(pass, 0)})};
}

KernelName split_gemm_kernel(const Finish& finish) { return split_gemm_with(engine_tail(finish)); }

KernelName split_gemm_sink_kernel(const MatrixSink& sink) { return split_gemm_with(sink_type(sink)); }

KernelName product_kernel(const sm90::ProductPlan& plan, const Finish& finish) {
  return product_with(plan, engine_tail(finish, ending_for(plan.products),
                                        plan.output_order() == sm90::OutputOrder::Vectors));
}

KernelName product_sink_kernel(const sm90::ProductPlan& plan, const MatrixSink& sink) {
  return product_with(plan, sink_type(sink));
}

KernelName convolution_kernel(sm90::Products products, const sm90::ConvPlan& plan, const Finish& finish) {
  constexpr int kMostUnrolledSteps = 8;
  const int steps = plan.padded_channels / 16;
  const Ending ending =
      plan.transposed && element_bytes(products) == 2 ? Ending::CoarseEvenTanh : ending_for(products);
  return {"kernels/cuda/sm90_conv.cuh",
          instance_of("sm90::convolve",
                      {"sm90::Products{" + word(products) + "}", plan.transposed ? "true" : "false",
                       word(plan.taps_across > 1 && steps <= kMostUnrolledSteps ? steps : 1),
                       engine_tail(finish, ending)})};
}

KernelName direct_kernel(const sm90::ProductShape& shape, const Finish& finish) {
  Words filter{word(shape.in_channels)};
  for (const sm90::Axis& axis : shape.axes) filter.push_back(word(axis.kernel));
  return {"kernels/cuda/direct.cuh",
          instance_of("direct::convolve", {instance_of("direct::Filter", filter), engine_tail(finish)})};
}

KernelName box_kernel(const sm90::BoxPlan& plan, const sm90::BoxSink& sink) {
  Words structure{word(plan.products),       word(plan.tiling.warpgroups),
                  word(plan.tiling.columns), word(plan.planes),
                  word(plan.steps),          word(plan.streams())};
  for (const auto [cells, halo, stride, spread, phases] : plan.sides)
    structure.push_back(instance_of("sm90::boxed::Side",
                                    {word(cells), word(halo), word(stride), word(spread), word(phases)}));
  for (int phase = 0; plan.unrolls_taps() && phase < plan.phases(); ++phase)
    structure.push_back(word(plan.geometry.first_tap[phase + 1] - plan.geometry.first_tap[phase]));
  const int whole = sink.is_whole[0] + 2 * sink.is_whole[1] + 4 * sink.is_whole[2];
  // A norm may magnify what a cheaper stage is off by.
  const Ending ending =
      sink.before.exists() ? Ending::Exact : std::min(ending_for(plan.products), Ending::AfterTf32);
  return {"kernels/cuda/sm90_box.cuh",
          instance_of("sm90::boxed::convolve",
                      {instance_of("sm90::boxed::Structure", structure), formula_type(sink.stored, ending),
                       word(sink.stores), formula_type(sink.before),
                       instance_of("sm90::boxed::Window", {word(sink.window[0]), word(sink.window[1]),
                                                           word(sink.window[2]), word(whole)}),
                       outlet_type(sink.outlet)})};
}

KernelName sweep_kernel(const SweepLaunch& sweep) {
  const auto [rows, loops, team, is_inner, vector, unroll, reads_states] = sweep.tiling;
  const std::string structure = instance_of(
      "sweeping::Structure",
      {word(rows), word(loops), word(team), word(is_inner), word(vector), word(unroll), word(reads_states)});
  return {"kernels/cuda/sweep.cuh",
          instance_of("sweeping::sweep", {structure, formula_type(sweep.before), outlet_type(sweep.outlet),
                                          formula_type(sweep.again)})};
}

}  // namespace fusebench::cuda
