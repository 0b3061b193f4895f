// The pointwise stages, each with its derivative, for CUDA threads and CPU vectors alike.
//
// A stage treats NaN, infinities and ties as the libtorch op of the same name does. To add one, write its
// struct and list it in FUSEBENCH_STAGES.
#pragma once

#include "kernels/epilogue/math.h"

namespace fusebench::epilogue {

// A stage's two constants, and the value of the model's parameter for the element's channel.
template <class T>
struct Operands {
  T a, b, p;
};

#define FUSEBENCH_FORMULA(name) \
  template <class T>            \
  static FUSEBENCH_INLINE T name([[maybe_unused]] T x, [[maybe_unused]] Operands<T> o)

namespace stages {

struct Add {
  FUSEBENCH_FORMULA(value) { return x + o.a; }
  FUSEBENCH_FORMULA(slope) { return 1; }
};

struct Multiply {
  FUSEBENCH_FORMULA(value) { return x * o.a; }
  FUSEBENCH_FORMULA(slope) { return o.a; }
};

// x * a + x, where the second x is detached from the gradient.
struct DetachedResidual {
  FUSEBENCH_FORMULA(value) { return x * o.a + x; }
  FUSEBENCH_FORMULA(slope) { return o.a; }
};

// Clamp and Hardtanh differ only in the gradient at the bounds.
struct Clamp {
  FUSEBENCH_FORMULA(value) { return math::clamp(x, o.a, o.b); }
  FUSEBENCH_FORMULA(slope) { return x >= o.a && x <= o.b ? 1 : 0; }
};

struct Hardtanh : Clamp {
  FUSEBENCH_FORMULA(slope) { return x <= o.a || x >= o.b ? 0 : 1; }
};

struct Relu {
  FUSEBENCH_FORMULA(value) { return math::at_least(x, T(0)); }
  FUSEBENCH_FORMULA(slope) { return x <= T(0) ? 0 : 1; }
};

struct LeakyRelu {
  FUSEBENCH_FORMULA(value) { return x * slope(x, o); }
  FUSEBENCH_FORMULA(slope) { return x > T(0) ? T(1) : o.a; }
};

// min(x, a), which shares the gradient at a tie.
struct Minimum {
  FUSEBENCH_FORMULA(value) { return math::at_most(x, o.a); }
  FUSEBENCH_FORMULA(slope) { return x > o.a ? T(0) : (x == o.a ? T(0.5) : T(1)); }
};

struct Sigmoid {
  FUSEBENCH_FORMULA(value) { return math::sigmoid(x); }
  FUSEBENCH_FORMULA(slope) {
    const T small = math::sigmoid(-std::fabs(x));
    return small * (T(1) - small);
  }
};

// sigmoid(x) * a + x.
struct SigmoidResidual {
  FUSEBENCH_FORMULA(value) { return math::sigmoid(x) * o.a + x; }
  FUSEBENCH_FORMULA(slope) { return Sigmoid::slope(x, o) * o.a + T(1); }
};

struct Swish {
  FUSEBENCH_FORMULA(value) { return x * math::sigmoid(x); }
  FUSEBENCH_FORMULA(slope) { return math::sigmoid(x) + x * Sigmoid::slope(x, o); }
};

struct Tanh {
  FUSEBENCH_FORMULA(value) { return math::tanh(x); }
  FUSEBENCH_FORMULA(slope) { return T(4) * Sigmoid::slope(x + x, o); }
};

struct Gelu {
  FUSEBENCH_FORMULA(value) { return x * math::normal_cdf(x); }
  FUSEBENCH_FORMULA(slope) {
    return math::normal_cdf(x) + x * T(0.39894228040143268) * math::exp(T(-0.5) * x * x);
  }
};

// (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel for negative u.
struct GeluTanh {
  static constexpr double kLinear = 2 * 0.79788456080286536;
  static constexpr double kCubic = kLinear * 0.044715;
  FUSEBENCH_FORMULA(argument) { return x * (T(kLinear) + T(kCubic) * x * x); }
  FUSEBENCH_FORMULA(value) { return x * math::sigmoid(argument(x, o)); }
  FUSEBENCH_FORMULA(slope) {
    const T u = argument(x, o);
    const T damped = x * Sigmoid::slope(u, o);  // Zero long before the cubic term overflows.
    return math::sigmoid(u) + damped * T(kLinear) + damped * x * x * T(3 * kCubic);
  }
};

// b * elu(x, a).
struct Elu {
  FUSEBENCH_FORMULA(value) {
    const T negative = o.a * math::expm1(math::at_most(x, T(0)));
    return o.b * (x > T(0) ? x : negative);
  }
  FUSEBENCH_FORMULA(slope) {
    const T negative = o.a * math::exp(math::at_most(x, T(0)));
    return o.b * (x > T(0) ? T(1) : negative);
  }
};

struct Hardsigmoid {
  FUSEBENCH_FORMULA(value) { return math::clamp(x + T(3), T(0), T(6)) * T(1.0 / 6); }
  FUSEBENCH_FORMULA(slope) { return std::fabs(x) < T(3) ? T(1.0 / 6) : T(0); }
};

struct Hardswish {
  FUSEBENCH_FORMULA(value) { return x * Hardsigmoid::value(x, o); }
  FUSEBENCH_FORMULA(slope) { return x <= T(-3) ? T(0) : (x < T(3) ? x * T(1.0 / 3) + T(0.5) : T(1)); }
};

// x * clamp((x + 3) / 6, 0, 1) written out, whose gradient at -3 and 3 is that of the middle piece.
struct ClampedHardswish : Hardswish {
  FUSEBENCH_FORMULA(slope) { return x < T(-3) ? T(0) : (x <= T(3) ? x * T(1.0 / 3) + T(0.5) : T(1)); }
};

// Like libtorch's, the identity above 20.
struct Softplus {
  FUSEBENCH_FORMULA(value) {
    const T smooth = math::at_least(x, T(0)) + math::log1p(math::exp(-std::fabs(x)));
    return x > T(20) ? x : smooth;
  }
  FUSEBENCH_FORMULA(slope) {
    const T smooth = math::sigmoid(x);
    return x > T(20) ? T(1) : smooth;
  }
};

struct Softsign {
  // Beyond 2^100 the result is 1 and the reciprocal would underflow. An infinity gives NaN, as in x / x.
  FUSEBENCH_FORMULA(value) {
    const T bounded = math::clamp(x, T(-0x1p100), T(0x1p100));
    return bounded * math::reciprocal(T(1) + std::fabs(bounded)) + x * T(0);
  }
  FUSEBENCH_FORMULA(slope) {
    const T inverse = math::reciprocal(T(1) + std::fabs(x));
    return inverse * inverse;
  }
};

// tanh(softplus(x)) is n / (n + 2) for n = e^x (e^x + 2): one exponential, and no cancellation.
struct Mish {
  FUSEBENCH_FORMULA(value) {
    const T growth = math::exp(math::at_most(x, T(20)));
    const T n = growth * (growth + T(2));
    return x * math::at_most(n * math::reciprocal(n + T(2)), T(1));
  }
  FUSEBENCH_FORMULA(slope) {
    const T bounded = math::at_most(x, T(30));
    const T growth = math::exp(bounded);
    const T n = growth * (growth + T(2));
    const T inverse = math::reciprocal(n + T(2));
    return n * inverse + bounded * (growth * inverse) * ((growth + T(1)) * inverse) * T(4);
  }
};

// The stages below read the parameter, and so have a derivative with respect to it.

// x + a * p.
struct AddParameter {
  FUSEBENCH_FORMULA(value) { return x + o.a * o.p; }
  FUSEBENCH_FORMULA(slope) { return 1; }
  FUSEBENCH_FORMULA(parameter_slope) { return o.a; }
};

struct MultiplyParameter {
  FUSEBENCH_FORMULA(value) { return x * o.p; }
  FUSEBENCH_FORMULA(slope) { return o.p; }
  FUSEBENCH_FORMULA(parameter_slope) { return x; }
};

struct MinimumParameter {
  FUSEBENCH_FORMULA(value) { return o.p != o.p ? o.p : math::at_most(x, o.p); }
  FUSEBENCH_FORMULA(slope) { return Minimum::slope(x, Operands<T>{o.p}); }
  FUSEBENCH_FORMULA(parameter_slope) { return T(1) - slope(x, o); }
};

}  // namespace stages

#undef FUSEBENCH_FORMULA

// clang-format off
#define FUSEBENCH_STAGES(X) \
  X(Add) X(Multiply) X(DetachedResidual) X(Clamp) X(Hardtanh) X(Relu) X(LeakyRelu) X(Minimum) X(Sigmoid) \
  X(SigmoidResidual) X(Swish) X(Tanh) X(Gelu) X(GeluTanh) X(Elu) X(Hardsigmoid) X(Hardswish) X(Softplus) \
  X(ClampedHardswish) X(Softsign) X(Mish) X(AddParameter) X(MultiplyParameter) X(MinimumParameter)
// clang-format on

enum class Op : int32_t {
#define FUSEBENCH_ENUMERATOR(name) name,
  FUSEBENCH_STAGES(FUSEBENCH_ENUMERATOR)
#undef FUSEBENCH_ENUMERATOR
      Count
};

template <class Stage>
concept ReadsParameter = requires {
  Stage::parameter_slope(0.0F, Operands<float>{});
};

// Calls `visitor` with the stage that `op` names.
template <class Visitor>
FUSEBENCH_INLINE void visit(Op op, const Visitor& visitor) {
  switch (op) {
#define FUSEBENCH_CASE(name) \
  case Op::name:             \
    return visitor(stages::name{});
    FUSEBENCH_STAGES(FUSEBENCH_CASE)
#undef FUSEBENCH_CASE
    default:
      __builtin_unreachable();
  }
}

}  // namespace fusebench::epilogue
