// Right candidates that round otherwise than the reference does.
#include <ATen/ops/cat.h>
#include <ATen/ops/col2im.h>

#include <limits>

#include "tests/candidates/parts.h"

namespace fusebench::specimens {
namespace {

// The reference in a wider type, rounded once.
Kernel computed_in(at::ScalarType dtype, Kernel kernel) {
  return [dtype, kernel = std::move(kernel)](Arguments t) {
    Tensors wide;
    for (const at::Tensor& argument : t) wide.push_back(argument.to(dtype));
    return kernel(wide).to(t[0].scalar_type());
  };
}

at::Tensor upsampling_layer(Arguments t) { return conv_transpose_subtract_tanh(t[0], t[1], t[2], t[3]); }

at::Tensor sequential_sum(Arguments t) {
  const at::Tensor sum = t[2].repeat({t[0].size(0), 1});
  const Tensors columns = t[0].split(1, 1);
  const Tensors weights = t[1].t().contiguous().unbind();
  for (size_t k = 0; k < weights.size(); ++k) sum.addcmul_(columns[k], weights[k]);
  return sum.relu() / 2;
}

at::Tensor split_k(Arguments t) {
  const Tensors x = t[0].chunk(5, 1);
  const Tensors weight = t[1].chunk(5, 1);
  at::Tensor sum = t[2];
  for (size_t part = x.size(); part-- > 0;) sum = sum + at::linear(x[part], weight[part]);
  return sum.relu() * 0.5;
}

at::Tensor three_tf32_products(Arguments t) {
  const at::Tensor x = rounded(t[0], 11);
  const at::Tensor weight = rounded(t[1], 11);
  const auto finite = [](const at::Tensor& part) { return part.nan_to_num(0, 0, 0); };
  const at::Tensor low =
      at::linear(rounded(finite(t[0] - x), 11), weight) + at::linear(finite(x), rounded(t[1] - weight, 11));
  return (at::linear(x, weight, t[2]) + low).relu() / 2;
}

Kernel bias_as_a_column(int bits) {
  return [bits](Arguments t) {
    const at::Tensor x = at::cat({t[0], t[0].new_ones({t[0].size(0), 1})}, 1);
    const at::Tensor weight = at::cat({t[1], t[2].unsqueeze(1)}, 1) / 2;
    return (bits < 24 ? at::linear(rounded(x, bits), rounded(weight, bits)) : at::linear(x, weight)).relu();
  };
}

at::Tensor product_then_scatter(Arguments t) {
  const at::Tensor columns = t[1].flatten(1).t().matmul(t[0].flatten(2));
  const at::Tensor y =
      at::col2im(columns, {2 * t[0].size(2) + 1, 2 * t[0].size(3) + 1}, /*kernel_size=*/{4, 4},
                 /*dilation=*/{1, 1}, /*padding=*/{1, 1}, /*stride=*/{2, 2});
  return (y + t[2].view({-1, 1, 1}) - t[3]).tanh();
}

at::Tensor flushes_subnormals(Arguments t) {
  return clamped(t[0]).masked_fill(t[0].abs() < std::numeric_limits<float>::min(), 0);
}

}  // namespace

Specimens right_arithmetic() {
  using enum Precision;
  return {
      {kLinear, "float64_inside", "", "computes in float64", computed_in(at::kDouble, dense_layer), "", fp32,
       true},
      {kLinear, "sequential_sum", "", "sums in plain order", sequential_sum},
      {kLinear, "split_k", "", "sums five parts of K, last first", split_k, "", {}, true},
      {kLinear, "three_tf32_products", "", "reaches FP32 from three TF32 products", three_tf32_products},
      {kLinear,
       "bias_as_a_column",
       "",
       "folds bias and divisor into the weights",
       bias_as_a_column(24),
       "",
       {},
       true},
      {kLinear, "tf32_bias_as_a_column", "", "does so in TF32", bias_as_a_column(11), "", tf32},
      {kLinear, "truncated_tf32", "", "truncates operands, as tensor cores do",
       [](Arguments t) { return linear_relu_divide(truncated(t[0], 11), truncated(t[1], 11), t[2]); }, "",
       tf32},
      {kLinear, "rounds_once", "", "computes in float32", computed_in(at::kFloat, dense_layer), "", bf16,
       true},
      {kConvolution, "exact_at_tf32", "", "is exact where the reference uses TF32",
       computed_in(at::kDouble, upsampling_layer), "", tf32, true},
      {kConvolution, "rounded_tf32", "", "uses TF32 even where the reference is exact",
       [](Arguments t) {
         return upsampling_layer({rounded(t[0], 11), rounded(t[1], 11), t[2], t[3]});
       },
       "", tf32},
      {kConvolution,
       "folded_biases",
       "",
       "folds the two biases into one",
       [](Arguments t) { return upsampled(t[0], t[1], t[2] - t[3].flatten()).tanh(); },
       "",
       {},
       true},
      {kConvolution,
       "tanh_by_sigmoid",
       "",
       "uses 2 sigmoid(2x) - 1",
       [](Arguments t) { return 2 * (2 * (upsampled(t[0], t[1], t[2]) - t[3])).sigmoid() - 1; },
       "",
       {},
       true},
      {kConvolution,
       "product_then_scatter",
       "",
       "is a matrix product and a scatter",
       product_then_scatter,
       "",
       {},
       true},
      {kHardtanh, "flushes_subnormals", "", "flushes subnormals and -0 to 0", flushes_subnormals},
  };
}

}  // namespace fusebench::specimens
