// The arguments that engines share: an epilogue, and one pass of it or of its derivative over memory.
#pragma once

#include <type_traits>

#include "kernels/epilogue/chain.h"

namespace fusebench::epilogue {

enum class Dtype : int32_t { Float32, Float64, Float16, BFloat16, Bool };  // Bool only in a tail

// The type that elements stored as T are computed in.
template <class T>
using Compute = std::conditional_t<std::is_same_v<T, double>, double, float>;

// A layer's bias and the epilogue's parameter, in the layer's element type. Either may be null.
struct ChannelValues {
  const void* bias = nullptr;
  const void* parameter = nullptr;
  int32_t parameter_stride = 1;  // 0 if one value serves all channels.
  float parameter_in_bias = 0;   // This multiple of the parameter is added to the bias.

  template <class T>
  [[nodiscard]] FUSEBENCH_INLINE Compute<T> parameter_of(int64_t channel) const {
    if (parameter == nullptr) return 0;
    return static_cast<Compute<T>>(static_cast<const T*>(parameter)[channel * parameter_stride]);
  }

  // Negative zero stands for no bias: adding it changes no value, not even a zero's sign.
  template <class T>
  [[nodiscard]] FUSEBENCH_INLINE Compute<T> bias_of(int64_t channel) const {
    Compute<T> sum = -0.0F;
    if (bias != nullptr) sum = static_cast<Compute<T>>(static_cast<const T*>(bias)[channel]);
    if (parameter_in_bias != 0) sum += parameter_in_bias * parameter_of<T>(channel);
    return sum;
  }

  [[nodiscard]] bool empty() const { return bias == nullptr && parameter == nullptr; }
};

struct Epilogue {
  ChannelValues channel;
  Chain<double> chain;
};

// A dense tensor seen as outer x channels x inner.
struct Extent {
  int64_t outer, channels, inner;

  [[nodiscard]] FUSEBENCH_INLINE int64_t elements() const { return outer * channels * inner; }
};

// output = chain(input + bias). The two may be the same buffer.
struct ForwardPass {
  Dtype dtype;
  Extent extent;
  const void* input;
  void* output;
  Epilogue epilogue;
};

// input_gradient = upstream * d chain / d input, and per channel the sums that are the gradients of the
// bias and of the parameter.
struct BackwardPass {
  Dtype dtype;
  Extent extent;
  const void* upstream;
  const void* saved;
  void* input_gradient;
  // rows x 2 x channels of Compute<T>, which the caller adds up over rows: the order is then fixed, as
  // it would not be with atomics. The engine says how many rows it needs. Null if no sums are wanted.
  void* partial_sums;
  ChannelValues channel;
  Derivative<double> derivative;
  bool turns = false;  // The gradient is outer x inner x channels. On CUDA, with sums, and not in float64.
};

FUSEBENCH_INLINE constexpr int64_t ceil_div(int64_t count, int64_t unit) { return (count + unit - 1) / unit; }
FUSEBENCH_INLINE constexpr int64_t round_up(int64_t count, int64_t unit) {
  return ceil_div(count, unit) * unit;
}

}  // namespace fusebench::epilogue
