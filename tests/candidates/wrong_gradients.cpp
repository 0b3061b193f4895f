// Candidates whose forward pass is right.
#include "tests/candidates/parts.h"

namespace fusebench::specimens {
namespace {

// The gradient that reaches the tensor goes through `change` first.
at::Tensor with_hook(const at::Tensor& y, at::Tensor (*change)(const at::Tensor&)) {
  if (y.requires_grad()) y.register_hook([change](const at::Tensor& gradient) { return change(gradient); });
  return y;
}

at::Tensor ignores_upstream(Arguments t) {
  return with_hook(clamped(t[0]), [](const at::Tensor& g) { return g.new_ones(g.sizes()); });
}

at::Tensor gradient_at_zero(Arguments t) {
  const at::Tensor y = at::linear(t[0], t[1], t[2]);
  return y.masked_fill(y < 0, 0) / 2;
}

at::Tensor forgets_divisor(Arguments t) {
  return with_hook(dense_layer(t), [](const at::Tensor& g) { return g * 2; });
}

at::Tensor tf32_backward(Arguments t) {
  return with_hook(dense_layer(t), [](const at::Tensor& g) { return rounded(g, 11); });
}

at::Tensor bf16_backward(Arguments t) {
  const auto coarse = [](const at::Tensor& g) { return rounded(g, 8); };
  return with_hook(at::linear(with_hook(t[0].clone(), coarse), t[1], t[2]), coarse).relu() / 2;
}

at::Tensor misses_one_row(Arguments t) {
  const auto without_last = [](const at::Tensor& g) {
    return g.slice_scatter(at::zeros_like(g.slice(0, -1)), 0, -1);
  };
  return conv_transpose_subtract_tanh(t[0], with_hook(t[1].clone(), without_last), t[2], t[3]);
}

at::Tensor overflowing_slope(Arguments t) { return 1 / (1 + (-t[0]).exp()); }

}  // namespace

Specimens wrong_gradients() {
  Specimens specimens{
      {kHardtanh, "no_gradient", "gradient", "has no backward pass",
       [](Arguments t) { return clamped(t[0].detach()); }, "missing"},
      {kHardtanh, "gradient_at_bounds", "gradient", "has gradient 1 at the bounds",
       [](Arguments t) { return t[0].masked_fill(t[0] < -1, -1).masked_fill(t[0] > 1, 1); }, "ties"},
      {kHardtanh, "ignores_upstream", "gradient", "takes the upstream gradient to be 1", ignores_upstream},
      {kLinear, "no_bias_gradient", "gradient", "has no gradient for the bias",
       [](Arguments t) { return linear_relu_divide(t[0], t[1], t[2].detach()); }, "gradient of bias"},
      {kLinear, "gradient_at_zero", "gradient", "has gradient 1 at ReLU's kink", gradient_at_zero, "ties"},
      {kLinear, "forgets_divisor", "gradient", "does not halve the gradient", forgets_divisor},
      {kLinear, "tf32_backward", "gradient", "rounds the gradient to TF32", tf32_backward, "TF32",
       Precision::fp32},
      {kLinear, "bf16_backward", "gradient", "rounds gradients to BF16", bf16_backward, "BF16",
       Precision::tf32},
      {kConvolution, "misses_one_row", "gradient", "leaves out one channel's weight gradient", misses_one_row,
       "gradient of weight"},
      {"sigmoid", "overflowing_slope", "gradient", "has a derivative that overflows into NaN",
       overflowing_slope, "got nan"},
  };
  for (Specimen& specimen : specimens) specimen.backward = true;
  return specimens;
}

}  // namespace fusebench::specimens
