// A chain of stages as plain data, and its evaluation on a batch of values.
//
// The chain is a kernel argument rather than a template argument, so each engine compiles once for all
// models. The branch on a stage is taken once per batch, outside the element loop.
#pragma once

#include "kernels/epilogue/stages.h"

namespace fusebench::epilogue {

constexpr int kMaxStages = 8;

template <class T>
struct Step {
  Op op;
  T a, b;
};

template <class T>
struct Chain {
  int32_t size = 0;
  Step<T> steps[kMaxStages] = {};

  template <class Other>
  [[nodiscard]] Chain<Other> to() const {
    Chain<Other> converted{.size = size};
    for (int i = 0; i < size; ++i) {
      converted.steps[i] = {steps[i].op, static_cast<Other>(steps[i].a), static_cast<Other>(steps[i].b)};
    }
    return converted;
  }
};

template <class Stage, class T, class Parameter>
FUSEBENCH_INLINE Operands<T> operands(const Step<T>& step, const Parameter& parameter, int element) {
  if constexpr (ReadsParameter<Stage>) {
    return {step.a, step.b, parameter(element)};
  } else {
    return {step.a, step.b, T(0)};
  }
}

// Runs the chain on `values`. `parameter(i)` gives the parameter for values[i], and is called only if needed.
template <class T, int N, class Parameter>
FUSEBENCH_INLINE void apply(const Chain<T>& chain, T (&values)[N], const Parameter& parameter) {
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
  for (int s = 0; s < chain.size; ++s) {
    const Step<T> step = chain.steps[s];
    visit(step.op, [&]<class Stage>(Stage) FUSEBENCH_INLINE_LAMBDA {
      FUSEBENCH_UNROLL
      for (int i = 0; i < N; ++i) values[i] = Stage::value(values[i], operands<Stage>(step, parameter, i));
    });
  }
}

// How to get a chain's derivatives from the tensor that the forward pass saved.
//
// Usually that tensor is the chain's input. A chain of the form scale * f(linear function), with f a ReLU,
// tanh or sigmoid, is differentiated from its output instead, which costs the forward pass nothing.
template <class T>
struct Derivative {
  Chain<T> chain;
  bool from_output = false;
  Op activation = Op::Relu;
  T unscale = 1;       // Takes the chain's output back to f's.
  T input_factor = 1;  // The derivatives, f's own left out.
  T parameter_factor = 0;

  template <class Other>
  [[nodiscard]] Derivative<Other> to() const {
    return {chain.template to<Other>(),
            from_output,
            activation,
            static_cast<Other>(unscale),
            static_cast<Other>(input_factor),
            static_cast<Other>(parameter_factor)};
  }
};

// A zero slope masks, as libtorch's ReLU and clamp do, even where the other factor is not finite.
template <class T>
FUSEBENCH_INLINE T times_slope(T factor, T slope) {
  const T product = factor * slope;
  return slope == T(0) ? T(0) : product;
}

// Fills in the derivatives of the chain's output by its input and by the parameter. Overwrites `saved`.
template <class T, int N, class Parameter>
FUSEBENCH_INLINE void differentiate(const Derivative<T>& derivative, T (&saved)[N],
                                    const Parameter& parameter, T (&by_input)[N], T (&by_parameter)[N]) {
  if (derivative.from_output) {
    FUSEBENCH_UNROLL
    for (int i = 0; i < N; ++i) {
      const T f = saved[i] * derivative.unscale;
      const T smooth = (T(1) - f) * (derivative.activation == Op::Tanh ? T(1) + f : f);
      const T slope = derivative.activation == Op::Relu ? stages::Relu::slope(f, {}) : smooth;
      by_input[i] = slope * derivative.input_factor;
      by_parameter[i] = slope * derivative.parameter_factor;
    }
    return;
  }
  FUSEBENCH_UNROLL
  for (int i = 0; i < N; ++i) {
    by_input[i] = 1;
    by_parameter[i] = 0;
  }
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
  for (int s = 0; s < derivative.chain.size; ++s) {
    const Step<T> step = derivative.chain.steps[s];
    visit(step.op, [&]<class Stage>(Stage) FUSEBENCH_INLINE_LAMBDA {
      FUSEBENCH_UNROLL
      for (int i = 0; i < N; ++i) {
        const Operands<T> o = operands<Stage>(step, parameter, i);
        const T slope = Stage::slope(saved[i], o);
        by_input[i] = times_slope(by_input[i], slope);
        by_parameter[i] = times_slope(by_parameter[i], slope);
        if constexpr (ReadsParameter<Stage>) by_parameter[i] += Stage::parameter_slope(saved[i], o);
        saved[i] = Stage::value(saved[i], o);
      }
    });
  }
}

}  // namespace fusebench::epilogue
