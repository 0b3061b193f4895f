#include "kernels/ops/catalogue.h"

namespace fusebench::ops {
namespace {

StageDescriptor add(double value, const char* name) { return {Op::Add, {value, name}}; }
StageDescriptor subtract(double value, const char* name) {
  return {Op::Add, {value, name, [](double argument) { return -argument; }}};
}
StageDescriptor multiply(double value, const char* name) { return {Op::Multiply, {value, name}}; }
// By the reciprocal, as libtorch divides by a scalar on CUDA.
StageDescriptor divide(double value, const char* name) {
  return {Op::Multiply, {value, name, [](double argument) { return 1 / argument; }}};
}
StageDescriptor hardtanh(double bound) { return {Op::Hardtanh, {-bound, "min_val"}, {bound, "max_val"}}; }
StageDescriptor clamp(double low, double high) { return {Op::Clamp, {low}, {high}}; }
StageDescriptor leaky_relu(double slope) { return {Op::LeakyRelu, {slope, "negative_slope"}}; }

constexpr StageDescriptor kRelu{Op::Relu};
constexpr StageDescriptor kTanh{Op::Tanh};
constexpr StageDescriptor kGelu{Op::Gelu};
constexpr StageDescriptor kMish{Op::Mish};
constexpr StageDescriptor kSwish{Op::Swish};
constexpr StageDescriptor kAddParameter{Op::AddParameter, {1}};
constexpr StageDescriptor kSubtractParameter{Op::AddParameter, {-1}};

constexpr Layer kPointwise{};
constexpr Layer kLinear{.kind = LayerKind::Linear};
constexpr Layer kConv{.kind = LayerKind::Convolution};
constexpr Layer kTransposed{.kind = LayerKind::TransposedConvolution, .stride = {2, 2}};
constexpr Layer kPaddedTransposed{
    .kind = LayerKind::TransposedConvolution, .stride = {2, 2}, .padding = {1, 1}, .output_padding = {1, 1}};

}  // namespace

const std::vector<OpDescriptor>& catalogue() {
  // clang-format off
  static const std::vector<OpDescriptor> descriptors{
      {"relu", kPointwise, {kRelu}},
      {"leaky_relu", kPointwise, {leaky_relu(0.01)}},
      {"sigmoid", kPointwise, {{Op::Sigmoid}}},
      {"tanh", kPointwise, {kTanh}},
      {"swish", kPointwise, {kSwish}},
      {"gelu", kPointwise, {kGelu}},
      {"selu", kPointwise, {{Op::Elu, {1.6732632423543772}, {1.0507009873554805}}}},
      {"hardsigmoid", kPointwise, {{Op::Hardsigmoid}}},
      {"softplus", kPointwise, {{Op::Softplus}}},
      {"softsign", kPointwise, {{Op::Softsign}}},
      {"elu", kPointwise, {{Op::Elu, {1, "alpha"}, {1}}}},
      {"hardtanh", kPointwise, {hardtanh(1)}},
      {"gelu_tanh", kPointwise, {{Op::GeluTanh}}},

      {"linear_subtract_scale_relu", kLinear, {subtract(2, "subtrahend"), multiply(1.5, "scale"), kRelu}},
      {"linear_scale_leaky_relu", kLinear, {multiply(2, "scale"), leaky_relu(0.1)}},
      {"linear_mish_mish", kLinear, {kMish, kMish}},
      {"linear_scale_residual", kLinear, {{Op::DetachedResidual, {0.5, "scale"}}}},
      {"linear_scale_hardtanh_gelu", kLinear, {multiply(0.5, "scale"), hardtanh(2), kGelu}},
      {"linear_swish_scale", kLinear, {kSwish, multiply(2, "scale")}},
      {"linear_relu_divide", kLinear, {kRelu, divide(2, "divisor")}},
      {"linear_min_subtract", kLinear, {{Op::MinimumParameter}, kSubtractParameter}, "c"},
      {"linear_sigmoid_scale_residual", kLinear, {{Op::SigmoidResidual, {2, "scale"}}}},
      {"linear_add_relu", kLinear, {kAddParameter, kRelu}, "p", /*bias=*/nullptr},
      {"linear_swish_clamp_tanh", kLinear, {kSwish, divide(2, "divisor"), clamp(-1, 1), kTanh, clamp(-1, 1)}},
      {"linear_divide_gelu", kLinear, {divide(10, "divisor"), kGelu}},
      {"linear_add_swish_tanh_gelu", kLinear, {kAddParameter, kSwish, kTanh, kGelu, hardtanh(1)}, "p"},

      {"conv_transpose_add_clamp_scale", kPaddedTransposed,
       {kAddParameter, clamp(0, 1), multiply(2, "scale"), clamp(0, 1), divide(2, "scale")}, "p"},
      {"conv_transpose_subtract_tanh", kPaddedTransposed, {kSubtractParameter, kTanh}, "bias", "conv_bias"},
      {"conv_transpose_mish_hardtanh", kPaddedTransposed,
       {kMish, add(0.5, "addend"), hardtanh(1), multiply(2, "scale")}},
      {"conv_transpose_min_gelu", kTransposed, {add(0.5, "addend"), {Op::Minimum}, kGelu, multiply(2, "scale")}},

      {"conv_relu_add", kConv, {kRelu, kAddParameter}, "p"},
      {"conv_mish_mish", kConv, {kMish, kMish}},
      {"conv_min_add_scale", kConv, {{Op::Minimum, {0.5, "ceiling"}}, kAddParameter, multiply(2, "scale")}, "p"},
      {"conv_multiply_leaky_relu_gelu", kConv, {{Op::MultiplyParameter}, leaky_relu(0.01), kGelu}, "p"},
      {"conv_relu_hardswish", kConv, {kRelu, {Op::ClampedHardswish}}},
      {"conv_hardswish_relu", kConv, {{Op::Hardswish}, kRelu}},
      {"conv_divide_leaky_relu", kConv, {divide(2, "divisor"), leaky_relu(0.01)}},
      {"conv_subtract_mish", kConv, {subtract(0.5, "first"), subtract(0.2, "second"), kMish}},
  };
  // clang-format on
  return descriptors;
}

}  // namespace fusebench::ops
