#include "kernels/ops/lowering.h"

#include <torch/version.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "kernels/ops/arguments.h"

namespace fusebench::ops {
namespace {

// From 2.14 on, libtorch's clamp has no gradient at its bounds, like hardtanh.
Op as_in_this_torch(Op op) {
#if TORCH_VERSION_MAJOR > 2 || TORCH_VERSION_MINOR >= 14
  if (op == Op::Clamp) return Op::Hardtanh;
  if (op == Op::ClampedHardswish) return Op::Hardswish;
#endif
  return op;
}

epilogue::Chain<double> make_chain(std::span<const Stage> stages) {
  epilogue::Chain<double> chain;
  for (const Stage& stage : stages) {
    // A NaN bound makes every result NaN, which the CPU's comparisons would miss.
    const bool bounds = stage.op == Op::Clamp || stage.op == Op::Hardtanh || stage.op == Op::Minimum;
    const bool poisoned = bounds && (std::isnan(stage.a) || std::isnan(stage.b));
    chain.steps[chain.size++] = poisoned
                                    ? epilogue::Step<double>{Op::Add, NAN, 0}
                                    : epilogue::Step<double>{as_in_this_torch(stage.op), stage.a, stage.b};
  }
  return chain;
}

}  // namespace

bool reads_parameter(const Stages& stages) {
  return std::any_of(stages.begin(), stages.end(), [](const Stage& stage) {
    bool reads = false;
    visit(stage.op, [&]<class Formula>(Formula) { reads = epilogue::ReadsParameter<Formula>; });
    return reads;
  });
}

epilogue::ChannelValues channel_values(const at::Tensor& bias, const at::Tensor& parameter) {
  return {.bias = bias.defined() ? bias.const_data_ptr() : nullptr,
          .parameter = parameter.defined() ? parameter.const_data_ptr() : nullptr,
          .parameter_stride = parameter.defined() && parameter.numel() == 1 ? 0 : 1};
}

epilogue::Epilogue make_epilogue(const Stages& stages, const at::Tensor& bias, const at::Tensor& parameter) {
  epilogue::Epilogue result{.channel = channel_values(bias, parameter)};
  const bool second_bias = !stages.empty() && stages[0].op == Op::AddParameter && std::abs(stages[0].a) == 1;
  if (second_bias) result.channel.parameter_in_bias = static_cast<float>(stages[0].a);
  result.chain = make_chain(std::span(stages).subspan(second_bias ? 1 : 0));
  return result;
}

epilogue::Derivative<double> make_derivative(const Layer& layer, const Stages& stages) {
  const epilogue::Derivative<double> from_input{.chain = make_chain(stages)};
  if (layer.kind == LayerKind::None) return from_input;

  epilogue::Derivative<double> from_output{.from_output = true};
  const auto multiply = [&](double factor) {
    from_output.input_factor *= factor;
    from_output.parameter_factor *= factor;
  };
  auto stage = stages.begin();
  for (; stage != stages.end(); ++stage) {
    if (stage->op == Op::Multiply) {
      multiply(stage->a);
    } else if (stage->op == Op::AddParameter) {
      from_output.parameter_factor += stage->a;
    } else if (stage->op != Op::Add) {
      break;
    }
  }
  if (stage == stages.end() || (stage->op != Op::Relu && stage->op != Op::Tanh && stage->op != Op::Sigmoid))
    return from_input;
  from_output.activation = stage->op;
  for (++stage; stage != stages.end(); ++stage) {
    // A stronger scale could push the output out of range and lose what it says.
    if (stage->op != Op::Multiply || !(std::abs(stage->a) >= 0.25 && std::abs(stage->a) <= 4))
      return from_input;
    multiply(stage->a);
    from_output.unscale /= stage->a;
  }
  return from_output;
}

epilogue::Dtype dtype_of(const at::Tensor& tensor) {
  switch (tensor.scalar_type()) {
    case at::kDouble:
      return epilogue::Dtype::Float64;
    case at::kHalf:
      return epilogue::Dtype::Float16;
    case at::kBFloat16:
      return epilogue::Dtype::BFloat16;
    default:
      return epilogue::Dtype::Float32;
  }
}

epilogue::Extent extent_of(const Layer& layer, const at::Tensor& result) {
  const int64_t elements = result.numel();
  if (layer.kind == LayerKind::None) return {1, 1, elements};
  const int64_t dimension = channel_dimension(layer, result);
  const int64_t channels = result.size(dimension);
  if (elements == 0 || channels == 1) return {1, channels, elements};
  const int64_t inner = result.stride(dimension);
  return {elements / (channels * inner), channels, inner};
}

}  // namespace fusebench::ops
