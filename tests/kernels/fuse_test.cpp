// What fuse() makes of functions, and what it must leave alone.
#include <ATen/autocast_mode.h>

#include "kernels/graph/record.h"
#include "kernels/plan/region.h"
#include "tests/kernels/support.h"

namespace fusebench::ops {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class FuseTest : public OnDevice {
 protected:
  // Returns the plan.
  static std::string checked(const Function& function, const Tensors& arguments, double tolerance = 1e-5) {
    const Fused fused = fuse(function);
    expect_same(fused, function, arguments, tolerance);
    return fused.explain(arguments);
  }
};
FUSEBENCH_ON_EACH_DEVICE(FuseTest);

TEST_P(FuseTest, AGateAndAResidualAreOneTail) {
  const auto swiglu = [](const Tensors& t) {
    return Tensors{at::silu(at::linear(t[0], t[1])) * at::linear(t[0], t[2]) + t[3]};
  };
  EXPECT_THAT(
      checked(swiglu, {normal({2, 7, 9}), normal({11, 9}), normal({11, 9}), normal({2, 7, 11})}),
      AllOf(HasSubstr("linear: Swish(y) ->"),
            HasSubstr("linear: MultiplyParameter(in1, y) AddParameter(%0, in2, 1)"), Not(HasSubstr("left"))));
}

TEST(FuseOnACpu, ASingleStepAmongOtherCallsStaysLibtorchs) {
  const Tensors arguments{at::randn({4, 9})};
  const auto plan_of = [&](const Function& function) { return fuse(function).explain(arguments); };
  EXPECT_THAT(plan_of([](const Tensors& t) { return Tensors{at::tanh(t[0])}; }), HasSubstr("fused"));
  EXPECT_THAT(plan_of([](const Tensors& t) { return Tensors{at::tanh(t[0].cumsum(1))}; }),
              HasSubstr("left tanh: it is one pass already"));
}

TEST(FuseOnACpu, TheEngineOfEveryStepIsNamed) {
  const Fused twice =
      fuse([](const Tensors& t) { return Tensors{at::linear(at::linear(t[0], t[1]).tanh(), t[1]).relu()}; });
  twice({at::randn({4, 9}), at::randn({9, 9})});
  EXPECT_EQ(last_engine(), "libtorch+cpu_pass+libtorch+cpu_pass");
}

TEST_P(FuseTest, ABatchNormInInferenceJoinsAnyConvolution) {
  for (const int64_t dimensions : {1, 2, 3}) {
    for (const bool transposed : {false, true}) {
      const at::Tensor mean = normal({6});
      const at::Tensor variance = normal({6}).exp();
      const auto block = [&](const Tensors& t) {
        const std::vector<int64_t> twos(dimensions, 2);
        const at::Tensor y = at::convolution(t[0], t[1], t[2], twos, twos, twos, transposed,
                                             std::vector<int64_t>(dimensions), 2);
        return Tensors{
            at::batch_norm(y, t[3], t[4], mean.to(y.dtype()), variance.to(y.dtype()), false, 0.1, 1e-5, false)
                .tanh_()};
      };
      std::vector<int64_t> image{2, 6}, filter{6, 3};
      image.resize(2 + dimensions, 7);
      filter.resize(2 + dimensions, 3);
      EXPECT_THAT(checked(block, {normal(image), normal(filter) / 5, normal({6}), normal({6}), normal({6})}),
                  AllOf(HasSubstr("fused conv"), Not(HasSubstr("left"))));
    }
  }
}

TEST_P(FuseTest, AValueThatIsNeededElsewhereIsAnOutputToo) {
  const auto function = [](const Tensors& t) {
    const at::Tensor y = at::addmm(t[2], t[0], t[1]);
    const at::Tensor z = at::gelu(y.view({2, 3, 5}));
    return Tensors{z.softmax(1), y, z > 0};
  };
  EXPECT_THAT(checked(function, {normal({6, 4}), normal({4, 5}), normal({5})}),
              AllOf(HasSubstr("linear: Gelu(y)"), HasSubstr("2 outputs"), HasSubstr("left softmax: ")));
}

TEST_P(FuseTest, BuffersAndRandomNumbersMoveOnceACall) {
  const at::Tensor calls = at::zeros({1}, at::device(GetParam()));
  const auto function = [&](const Tensors& t) {
    calls.add_(1);
    return Tensors{
        at::dropout(at::batch_norm(t[0], {}, {}, t[1], t[2], true, 0.5, 1e-5, false).relu(), 0.5, true) *
        calls};
  };
  const auto run = [&, x = normal({9, 4})](const Function& how) {
    const Tensors arguments{x, at::zeros_like(x[0]), at::ones_like(x[0])};
    at::manual_seed(2);
    calls.zero_();
    const at::Tensor y = how(arguments)[0];
    return at::cat({y.flatten(), arguments[1], arguments[2], calls});
  };
  EXPECT_TRUE(at::allclose(run(fuse(function)), run(function)));
}

TEST_P(FuseTest, AWriteThroughAViewIsSeenAndComesInOrder) {
  checked(
      [](const Tensors& t) {
        const at::Tensor y = t[0] * 2;
        const at::Tensor before = y + 1;
        y.select(0, 0).zero_();
        return Tensors{before + y};
      },
      {normal({3, 4})});
  checked(
      [](const Tensors& t) {
        const at::Tensor y = t[0].cumsum(0);
        const at::Tensor before = y * 3;
        y.abs_();
        return Tensors{before + y};
      },
      {normal({3, 4})});
}

TEST_P(FuseTest, AFunctionThatLooksAtValuesRunsAsItIs) {
  const Fused fused = fuse([](const Tensors& t) { return Tensors{t[0] * t[0].sum().item<double>()}; });
  const at::Tensor ones = at::ones({2}, at::device(GetParam()));
  EXPECT_EQ(fused({ones})[0][0].item<double>(), 2);
  EXPECT_EQ(fused({ones * 2})[0][0].item<double>(), 8);
  EXPECT_THAT(fused.explain({ones}), HasSubstr("aten::item hands a value to the host"));
  EXPECT_THAT(fuse([](const Tensors& t) { return Tensors{t[0].index({t[0] > 0}).relu()}; }).explain({ones}),
              HasSubstr("sizes that depend on values"));
}

TEST_P(FuseTest, ACastThatRoundsStillRounds) {
  const auto function = [](const Tensors& t) {
    return Tensors{(t[0] * 3).to(at::kBFloat16).to(at::kFloat) + 1};
  };
  const at::Tensor x = normal({99});
  EXPECT_TRUE(fuse(function)({x})[0].equal(function({x})[0]));
}

TEST_P(FuseTest, ComparisonsAndCastsSeeRoundedValues) {
  const auto function = [](const Tensors& t) {
    const at::Tensor z = at::linear(t[0], t[0]).to(at::kFloat) * 1.2345;
    return Tensors{t[0].clamp_max(0.1) >= 0.1, at::where(t[1] == 0.1, t[2], t[2] * 2),
                   (z - z.to(at::kBFloat16).to(at::kFloat)).abs().sum() > 0};
  };
  const Tensors arguments{normal({9, 7}, at::kBFloat16), at::full({5}, 0.1, at::device(GetParam())),
                          normal({5}, at::kDouble)};
  const Tensors got = fuse(function)(arguments);
  for (size_t k = 0; k < got.size(); ++k) EXPECT_TRUE(got[k].equal(function(arguments)[k])) << k;
}

TEST(FuseOnACpu, ADivisorWhoseReciprocalNoFloatHoldsStillDivides) {
  const at::Tensor x = at::linspace(-3, 3, 99);
  for (const auto& [scale, divisor] : {std::pair{0x1p-100, 0x1p-130}, std::pair{0x1p100, 0x1.8p127}}) {
    const auto function = [=](const Tensors& t) { return Tensors{t[0] * scale / divisor}; };
    EXPECT_TRUE(fuse(function)({x})[0].equal(function({x})[0])) << divisor;
  }
}

TEST_P(FuseTest, AHeldTensorIsNotTakenForTheArgumentThatItOnceWas) {
  const at::Tensor first = normal({3});
  const at::Tensor second = normal({3});
  const Fused step = fuse([&](const Tensors& t) { return Tensors{t[0].tanh() + first}; });
  step({first});
  EXPECT_TRUE(at::allclose(step({second})[0], second.tanh() + first, 1e-5, 1e-6));
}

TEST_P(FuseTest, TheBackwardPassNeedsNeitherAnUnusedOutputNorAResidual) {
  const Tensors leaves = leaves_of({normal({4, 3}), normal({5, 3})});
  const at::Tensor residual = normal({4, 5});
  fuse([](const Tensors& t) {
    const at::Tensor y = at::linear(t[0], t[1]);
    return Tensors{y + t[2], y.sqrt()};
  })({leaves[0], leaves[1], residual})[0]
      .sum()
      .backward();
  const at::Tensor sum = fuse([](const Tensors& t) { return Tensors{at::linear(t[0], t[1]) + t[2]}; })(
                             {leaves[0], leaves[1], residual})[0]
                             .sum();
  residual.add_(1);
  sum.backward();
  EXPECT_TRUE(at::allclose(leaves[0].grad(), 2 * leaves[1].sum(0), 1e-5, 1e-5));
}

// Not ELU and hardtanh, for which libtorch's own vectorised and plain loops disagree at NaN.
TEST_P(FuseTest, GradientsAtNanAndInfinitiesAreTheReferences) {
  const at::Tensor specials = at::tensor({NAN, INFINITY, -INFINITY, -2.0F, 0.5F}).to(GetParam());
  for (const Function& function : std::vector<Function>{
           [](const Tensors& t) { return Tensors{(t[0] * t[0].sigmoid()).clamp(-1, 1)}; },
           [](const Tensors& t) { return Tensors{at::gelu(t[0]).relu()}; },
           [](const Tensors& t) { return Tensors{t[0].relu() * 0}; },
           [](const Tensors& t) { return Tensors{t[0].tanh() / 2}; },
           [](const Tensors& t) { return Tensors{at::mish(t[0]) + 1}; },
           [](const Tensors& t) { return Tensors{at::silu(t[0])}; },
           [](const Tensors& t) { return Tensors{at::gelu(t[0], "tanh")}; },
           [](const Tensors& t) { return Tensors{at::softplus(t[0])}; },
           [](const Tensors& t) { return Tensors{at::leaky_relu(t[0])}; },
           [](const Tensors& t) { return Tensors{t[0].sigmoid()}; },
           [](const Tensors& t) { return Tensors{t[0] / (1 + t[0].abs())}; },
           [](const Tensors& t) { return Tensors{at::minimum(t[0], at::scalar_tensor(1))}; },
           [](const Tensors& t) { return Tensors{at::hardsigmoid(t[0])}; },
           [](const Tensors& t) { return Tensors{at::where(t[0] > 0, t[0].sqrt(), t[0].exp())}; }}) {
    const Tensors x{specials.repeat({5})};
    const auto gradient_of = [&](const Function& how) {
      const Tensors leaves = leaves_of(x);
      how(leaves)[0].backward(specials.repeat_interleave(5));
      return leaves[0].grad();
    };
    // Where an infinite gradient takes two paths, the order of their sum decides whether it is NaN.
    const auto without_nan = [&](const at::Tensor& gradient) {
      return gradient.masked_fill(specials.repeat_interleave(5).isinf() & ~gradient.isfinite(), INFINITY);
    };
    const at::Tensor expected = without_nan(gradient_of(function)).to(at::kDouble);
    const at::Tensor got = without_nan(gradient_of(fuse(function)));
    EXPECT_TRUE(is_within(got, expected, at::full_like(expected, 1e-6))) << last_plan();
  }
}

TEST(Fuse, NamesAnEngineThatIsUnknownOrUnfit) {
  const auto layer = [](const Tensors& t) { return Tensors{at::linear(t[0], t[0]).relu()}; };
  EXPECT_THAT([&] { fuse(layer, {"quick"}); },
              testing::ThrowsMessage<std::invalid_argument>(HasSubstr("sm90_split_gemm")));
  EXPECT_THAT(
      [&] {
        fuse(layer, {"sm90_gemm"})({at::ones({2, 2})});
      },
      testing::ThrowsMessage<std::invalid_argument>(HasSubstr("sm90_gemm does not take")));
}

TEST(Tails, AreEqualOnlyIfTheirConstantsGiveTheSameResults) {
  const auto times = [](double constant) { return epilogue::Term{.op = Op::Multiply, .a = constant}; };
  EXPECT_EQ(times(NAN), times(NAN));
  EXPECT_NE(times(0.0), times(-0.0));
}

TEST(Regions, SurviveTheirTextAndRefuseAnyOther) {
  plan::Region region{
      .tail = {.inputs = 1}, .trailing_ones = {0}, .output_dtypes = {epilogue::Dtype::Float32}};
  region.tail.outputs = {region.tail.unary(Op::Clamp, epilogue::input_ref(0), -HUGE_VAL, 0.1)};
  const std::string text = encode(region);
  EXPECT_EQ(encode(plan::decode(text)), text);
  for (size_t length = 0; length < text.size(); ++length)
    EXPECT_THROW(plan::decode(text.substr(0, length)), std::invalid_argument);
  region.tail.steps[0].x = 0;
  EXPECT_THROW(plan::decode(encode(region)), std::invalid_argument);
}

}  // namespace
}  // namespace fusebench::ops
