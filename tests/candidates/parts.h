// What the specimens are made of. All of it runs on either kind of device.
#pragma once

#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/where.h>
#include <ATen/ops/zeros.h>
#include <ATen/ops/zeros_like.h>

#include "reference/conv_transpose_subtract_tanh.h"
#include "reference/hardtanh.h"
#include "reference/linear_relu_divide.h"
#include "tests/candidates/specimen.h"

namespace fusebench::specimens {

inline constexpr const char* kHardtanh = "hardtanh";
inline constexpr const char* kLinear = "linear_relu_divide";
inline constexpr const char* kConvolution = "conv_transpose_subtract_tanh";

using Arguments = const Tensors&;
using reference::conv_transpose_subtract_tanh;
using reference::linear_relu_divide;

inline at::Tensor clamped(const at::Tensor& x) { return reference::hardtanh(x); }

inline at::Tensor dense_layer(Arguments t) { return linear_relu_divide(t[0], t[1], t[2]); }

inline at::Tensor upsampled(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias = {}) {
  return at::conv_transpose2d(x, weight, bias, /*stride=*/2, /*padding=*/1, /*output_padding=*/1);
}

inline at::Tensor new_output(const at::Tensor& x) { return at::empty(x.sizes(), x.options()); }

// The memory from `offset` elements after the tensor's first, with no regard to its bounds or strides.
inline at::Tensor raw(const at::Tensor& tensor, int64_t offset, int64_t count) {
  return at::from_blob(tensor.data_ptr<float>() + offset, {count}, tensor.options());
}

// Float32 values with fewer significant bits: 11 is TF32 and 8 is BF16.
inline at::Tensor truncated(const at::Tensor& x, int bits, int32_t increment = 0) {
  const at::Tensor cut = x.view(at::kInt).add(increment).bitwise_and(-(1 << (24 - bits))).view(at::kFloat);
  return at::where(x.isfinite(), cut, x);
}

inline at::Tensor rounded(const at::Tensor& x, int bits) { return truncated(x, bits, 1 << (23 - bits)); }

inline at::Tensor through(const at::Tensor& x, at::ScalarType dtype) {
  return x.to(dtype).to(x.scalar_type());
}

}  // namespace fusebench::specimens
