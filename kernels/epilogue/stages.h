// The pointwise stages, each with its derivative, for CUDA threads and CPU vectors alike.
//
// A stage treats NaN, infinities and ties as the libtorch op of the same name does. To add one, write its
// struct and list it at the end of FUSEBENCH_STAGES. Its traits are members too, and false where it has none:
//
//   kMasks     where its slope is zero the gradient is zero, even if what it multiplies is not finite
//   kIsFlat    no gradient passes it at all
//   kIsLinear  its slopes depend on neither x nor p
//   kBounds    its constants are bounds, and a NaN among them makes every result NaN
//   kCommutes  x and p may change places
//   kIsQuick   it takes a CPU less time than its memory does
//
// kInstructions is about how many a GPU takes for its value, where that is more than two.
#pragma once

#include "kernels/epilogue/math.h"

namespace fusebench::epilogue {

// A stage's two constants, and its second operand: a parameter's value, or any other of the tail's.
template <class T>
struct Operands {
  T a, b, p;
};

#define FUSEBENCH_FORMULA(name) \
  template <class T>            \
  static FUSEBENCH_INLINE T name([[maybe_unused]] T x, [[maybe_unused]] Operands<T> o)

namespace stages {

struct Add {
  static constexpr bool kIsLinear = true, kIsQuick = true;
  FUSEBENCH_FORMULA(value) { return x + o.a; }
  FUSEBENCH_FORMULA(slope) { return 1; }
};

struct Multiply {
  static constexpr bool kIsLinear = true, kIsQuick = true;
  FUSEBENCH_FORMULA(value) { return x * o.a; }
  FUSEBENCH_FORMULA(slope) { return o.a; }
};

// x * a + x, where the second x is detached from the gradient.
struct DetachedResidual {
  static constexpr bool kIsLinear = true;
  FUSEBENCH_FORMULA(value) { return x * o.a + x; }
  FUSEBENCH_FORMULA(slope) { return o.a; }
};

// These three differ only in the gradient at the bounds and at NaN.
struct Clamp {
  static constexpr bool kMasks = true, kBounds = true, kIsQuick = true;
  FUSEBENCH_FORMULA(value) { return math::clamp(x, o.a, o.b); }
  FUSEBENCH_FORMULA(slope) { return x >= o.a && x <= o.b ? 1 : 0; }
};

struct Hardtanh : Clamp {
  FUSEBENCH_FORMULA(slope) { return x <= o.a || x >= o.b ? 0 : 1; }
};

// An infinite bound is none, and its difference from x is never zero.
struct OpenClamp : Clamp {
  FUSEBENCH_FORMULA(slope) { return x - o.a == T(0) || x - o.b == T(0) ? T(0) : Clamp::slope(x, o); }
};

struct Relu {
  static constexpr bool kMasks = true, kIsQuick = true;
  FUSEBENCH_FORMULA(value) { return math::at_least(x, T(0)); }
  FUSEBENCH_FORMULA(slope) { return x <= T(0) ? 0 : 1; }
};

struct LeakyRelu {
  static constexpr bool kIsQuick = true;
  FUSEBENCH_FORMULA(value) { return x * slope(x, o); }
  FUSEBENCH_FORMULA(slope) { return x > T(0) ? T(1) : o.a; }
};

// min(x, a), which shares the gradient at a tie.
struct Minimum {
  static constexpr bool kMasks = true, kBounds = true, kIsQuick = true;
  FUSEBENCH_FORMULA(value) { return math::at_most(x, o.a); }
  FUSEBENCH_FORMULA(slope) { return x > o.a ? T(0) : (x == o.a ? T(0.5) : T(1)); }
};

struct Sigmoid {
  static constexpr int kInstructions = 13;
  FUSEBENCH_FORMULA(value) { return math::sigmoid(x); }
  FUSEBENCH_FORMULA(slope) {
    const T small = math::sigmoid(-std::fabs(x));
    return small * (T(1) - small);
  }
};

// sigmoid(x) * a + x.
struct SigmoidResidual {
  static constexpr int kInstructions = 14;
  FUSEBENCH_FORMULA(value) { return math::sigmoid(x) * o.a + x; }
  FUSEBENCH_FORMULA(slope) { return Sigmoid::slope(x, o) * o.a + T(1); }
};

struct Swish {
  static constexpr int kInstructions = 14;
  FUSEBENCH_FORMULA(value) { return x * math::sigmoid(x); }
  FUSEBENCH_FORMULA(slope) { return math::sigmoid(x) + x * Sigmoid::slope(x, o); }
};

struct Tanh {
  static constexpr int kInstructions = 16;
  FUSEBENCH_FORMULA(value) { return math::tanh(x); }
  FUSEBENCH_FORMULA(slope) { return T(4) * Sigmoid::slope(x + x, o); }
};

struct Gelu {
  static constexpr int kInstructions = 26;
  FUSEBENCH_FORMULA(value) { return x * math::normal_cdf(x); }
  FUSEBENCH_FORMULA(slope) {
    return math::normal_cdf(x) + x * T(0.39894228040143268) * math::exp(T(-0.5) * x * x);
  }
};

// (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel for negative u.
struct GeluTanh {
  static constexpr int kInstructions = 18;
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
  static constexpr int kInstructions = 22;
  static constexpr bool kIsQuick = true;
  FUSEBENCH_FORMULA(value) {
    const T negative = o.a * math::expm1(math::at_most(x, T(0)));
    return o.b * (x > T(0) ? x : negative);
  }
  FUSEBENCH_FORMULA(slope) {
    const T negative = o.a * math::exp(math::at_most(x, T(0)));
    return o.b * (x <= T(0) ? negative : T(1));
  }
};

struct Hardsigmoid {
  static constexpr int kInstructions = 4;
  static constexpr bool kMasks = true, kIsQuick = true;
  FUSEBENCH_FORMULA(value) { return math::clamp(x + T(3), T(0), T(6)) * T(1.0 / 6); }
  FUSEBENCH_FORMULA(slope) { return std::fabs(x) < T(3) ? T(1.0 / 6) : T(0); }
};

struct Hardswish {
  static constexpr int kInstructions = 5;
  static constexpr bool kMasks = true;
  FUSEBENCH_FORMULA(value) { return x * Hardsigmoid::value(x, o); }
  FUSEBENCH_FORMULA(slope) { return x <= T(-3) ? T(0) : (x < T(3) ? x * T(1.0 / 3) + T(0.5) : T(1)); }
};

// x * clamp((x + 3) / 6, 0, 1) written out, whose gradient at -3 and 3 is that of the middle piece.
struct ClampedHardswish : Hardswish {
  FUSEBENCH_FORMULA(slope) { return x < T(-3) ? T(0) : (x <= T(3) ? x * T(1.0 / 3) + T(0.5) : T(1)); }
};

// Like libtorch's, the identity above 20.
struct Softplus {
  static constexpr int kInstructions = 22;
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
  static constexpr int kInstructions = 8;
  // Beyond 2^100 the result is 1 and the reciprocal would underflow. An infinity gives NaN, as in x / x.
  FUSEBENCH_FORMULA(value) {
    const T bounded = math::clamp(x, T(-0x1p100), T(0x1p100));
    return bounded * math::reciprocal(T(1) + std::fabs(bounded)) + x * T(0);
  }
  FUSEBENCH_FORMULA(slope) {
    const T inverse = math::reciprocal(T(1) + std::fabs(x));
    return inverse * inverse + x * T(0);
  }
};

// tanh(softplus(x)) is n / (n + 2) for n = e^x (e^x + 2): one exponential, and no cancellation.
struct Mish {
  static constexpr int kInstructions = 16;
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
    return n * inverse + bounded * (growth * inverse) * ((growth + T(1)) * inverse) * T(4) +
           x * T(0);  // An infinity gives NaN.
  }
};

struct Constant {
  static constexpr bool kIsFlat = true;
  FUSEBENCH_FORMULA(value) { return o.a; }
  FUSEBENCH_FORMULA(slope) { return 0; }
};

struct Detach : Constant {
  FUSEBENCH_FORMULA(value) { return x; }
};

struct Abs {
  FUSEBENCH_FORMULA(value) { return std::fabs(x); }
  FUSEBENCH_FORMULA(slope) { return x > T(0) ? 1 : (x < T(0) ? -1 : 0); }
};

struct Exp {
  static constexpr int kInstructions = 12;
  // Taking 50 off is exact in the range where it is needed.
  FUSEBENCH_FORMULA(value) {
    if constexpr (sizeof(T) == sizeof(double)) return math::exp(x);
    const bool is_large = x > T(40);
    return math::exp(is_large ? math::at_most(x, T(90)) - T(50) : x) *
           (is_large ? T(5.184705528587072e21) : T(1));
  }
  FUSEBENCH_FORMULA(slope) { return value(x, o); }
};

struct Expm1 {
  static constexpr int kInstructions = 25;
  FUSEBENCH_FORMULA(value) { return std::expm1(x); }
  FUSEBENCH_FORMULA(slope) { return Exp::value(x, o); }
};

struct Log {
  static constexpr int kInstructions = 22;
  FUSEBENCH_FORMULA(value) { return std::log(x); }
  FUSEBENCH_FORMULA(slope) { return T(1) / x; }
};

struct Log1p {
  static constexpr int kInstructions = 25;
  FUSEBENCH_FORMULA(value) { return std::log1p(x); }
  FUSEBENCH_FORMULA(slope) { return T(1) / (x + T(1)); }
};

struct Sqrt {
  static constexpr int kInstructions = 9;
  FUSEBENCH_FORMULA(value) { return std::sqrt(x); }
  FUSEBENCH_FORMULA(slope) { return T(0.5) / std::sqrt(x); }
};

struct Reciprocal {
  static constexpr int kInstructions = 9;
  FUSEBENCH_FORMULA(value) { return T(1) / x; }
  FUSEBENCH_FORMULA(slope) { return -value(x, o) * value(x, o); }
};

// x to the power a, which is not 0.
struct Power {
  static constexpr int kInstructions = 60;
  FUSEBENCH_FORMULA(value) { return std::pow(x, o.a); }
  FUSEBENCH_FORMULA(slope) { return o.a * std::pow(x, o.a - T(1)); }
};

struct Erf {
  static constexpr int kInstructions = 25;
  FUSEBENCH_FORMULA(value) { return std::erf(x); }
  FUSEBENCH_FORMULA(slope) { return T(1.1283791670955126) * math::exp(-x * x); }
};

struct Sin {
  static constexpr int kInstructions = 25;
  FUSEBENCH_FORMULA(value) { return std::sin(x); }
  FUSEBENCH_FORMULA(slope) { return std::cos(x); }
};

struct Cos {
  static constexpr int kInstructions = 25;
  FUSEBENCH_FORMULA(value) { return std::cos(x); }
  FUSEBENCH_FORMULA(slope) { return -std::sin(x); }
};

// The stages below read the parameter, and so have a derivative with respect to it.

// x + a * p.
struct AddParameter {
  static constexpr bool kIsLinear = true;
  FUSEBENCH_FORMULA(value) { return x + o.a * o.p; }
  FUSEBENCH_FORMULA(slope) { return 1; }
  FUSEBENCH_FORMULA(parameter_slope) { return o.a; }
};

// For a value and a maximum or a mean of values like it.
struct Difference {
  static constexpr bool kIsLinear = true;
  FUSEBENCH_FORMULA(value) { return math::difference(x, o.p); }
  FUSEBENCH_FORMULA(slope) { return 1; }
  FUSEBENCH_FORMULA(parameter_slope) { return -1; }
};

struct MultiplyParameter {
  static constexpr bool kCommutes = true;
  FUSEBENCH_FORMULA(value) { return x * o.p; }
  FUSEBENCH_FORMULA(slope) { return o.p; }
  FUSEBENCH_FORMULA(parameter_slope) { return x; }
};

struct MinimumParameter {
  static constexpr bool kMasks = true, kCommutes = true;
  FUSEBENCH_FORMULA(value) { return o.p != o.p ? o.p : math::at_most(x, o.p); }
  FUSEBENCH_FORMULA(slope) { return Minimum::slope(x, Operands<T>{o.p}); }
  FUSEBENCH_FORMULA(parameter_slope) { return Minimum::slope(o.p, Operands<T>{x}); }
};

struct MaximumParameter {
  static constexpr bool kMasks = true, kCommutes = true;
  FUSEBENCH_FORMULA(value) { return o.p != o.p ? o.p : math::at_least(x, o.p); }
  FUSEBENCH_FORMULA(slope) { return MinimumParameter::parameter_slope(x, o); }
  FUSEBENCH_FORMULA(parameter_slope) { return MinimumParameter::slope(x, o); }
};

struct DivideByParameter {
  static constexpr int kInstructions = 9;
  FUSEBENCH_FORMULA(value) { return x / o.p; }
  FUSEBENCH_FORMULA(slope) { return T(1) / o.p; }
  FUSEBENCH_FORMULA(parameter_slope) { return -(x / o.p) / o.p; }
};

// Comparisons give 1 or 0.
struct Greater : Constant {
  FUSEBENCH_FORMULA(value) { return x > o.p ? 1 : 0; }
  FUSEBENCH_FORMULA(parameter_slope) { return 0; }
};

struct AtLeast : Greater {
  FUSEBENCH_FORMULA(value) { return x >= o.p ? 1 : 0; }
};

struct Equal : Greater {
  FUSEBENCH_FORMULA(value) { return x == o.p ? 1 : 0; }
};

// x where p is a, and elsewhere -0, which a sum ignores. Two of them make a `where`.
struct KeepWhere {
  static constexpr bool kMasks = true;
  FUSEBENCH_FORMULA(value) { return o.p == o.a ? x : T(-0.0); }
  FUSEBENCH_FORMULA(slope) { return o.p == o.a ? 1 : 0; }
  FUSEBENCH_FORMULA(parameter_slope) { return 0; }
};

}  // namespace stages

#undef FUSEBENCH_FORMULA

// clang-format off
// Those that the prebuilt kernels take in a chain. Each one more would cost every such kernel registers.
#define FUSEBENCH_CHAIN_STAGES(X) \
  X(Add) X(Multiply) X(DetachedResidual) X(Clamp) X(Hardtanh) X(Relu) X(LeakyRelu) X(Minimum) X(Sigmoid) \
  X(SigmoidResidual) X(Swish) X(Tanh) X(Gelu) X(GeluTanh) X(Elu) X(Hardsigmoid) X(Hardswish) X(Softplus) \
  X(ClampedHardswish) X(Softsign) X(Mish) X(AddParameter) X(MultiplyParameter) X(MinimumParameter) \
  X(OpenClamp)
#define FUSEBENCH_STAGES(X) FUSEBENCH_CHAIN_STAGES(X) \
  X(Constant) X(Detach) X(Abs) X(Exp) X(Expm1) X(Log) X(Log1p) X(Sqrt) X(Reciprocal) X(Power) X(Erf) X(Sin) \
  X(Cos) X(MaximumParameter) X(DivideByParameter) X(Greater) X(AtLeast) X(Equal) X(KeepWhere) X(Difference)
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

template <class Stage>
concept Masks = Stage::kMasks;

#define FUSEBENCH_CASE(name) \
  case Op::name:             \
    return visitor(stages::name{});

// Calls `visitor` with the stage that `op` names.
template <class Visitor>
FUSEBENCH_INLINE void visit(Op op, const Visitor& visitor) {
  switch (op) {
    FUSEBENCH_STAGES(FUSEBENCH_CASE)
    default:
      __builtin_unreachable();
  }
}

template <class Visitor>
FUSEBENCH_INLINE void visit_in_chain(Op op, const Visitor& visitor) {
  switch (op) {
    FUSEBENCH_CHAIN_STAGES(FUSEBENCH_CASE)
    default:
      __builtin_unreachable();
  }
}

#undef FUSEBENCH_CASE

}  // namespace fusebench::epilogue
