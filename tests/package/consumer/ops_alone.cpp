// Uses an op with nothing of the harness.
#include <ATen/ops/full.h>

#include <iostream>

#include "kernels/ops/call.h"

int main() {
  const at::Tensor x = at::full({1, 4}, 2.0F);
  const at::Tensor weight = at::full({1, 4}, 3.0F);
  const at::Tensor bias = at::full({1}, 1.0F);
  const auto y = fusebench::ops::bind("linear_relu_divide")({x, weight, bias}).item<float>();
  std::cout << "relu(4 * 2 * 3 + 1) / 2 = " << y << '\n';
  return y == 12.5F ? 0 : 1;
}
