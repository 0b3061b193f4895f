// What the checker infers of a problem's inputs, and what a C++ problem may declare.
#include <ATen/TensorOperators.h>
#include <ATen/ops/binary_cross_entropy.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/ones.h>

#include "bench/check/inputs/arguments.h"
#include "tests/check/on_device.h"

namespace fusebench::check {
namespace {

at::Tensor normal_values(at::IntArrayRef sizes, uint64_t seed = 1) {
  return drawn(sizes, at::kFloat, {.kind = Pattern::normal}, seed);
}

Problem with_input(const at::Tensor& value) { return {.arguments = {{.name = "x", .value = value}}}; }

TEST(ADomain, FollowsFromTheValues) {
  const at::Tensor x = normal_values({24, 24});
  const std::vector<std::tuple<std::string, at::Tensor, Domain::Kind>> inputs{
      {"normal", x, Domain::real},
      {"in [0, 1)", x.sigmoid(), Domain::real},
      {"all ones", at::ones({24}), Domain::real},
      {"triangular", x.tril(), Domain::real},
      {"booleans", x > 0, Domain::mask},
      {"zeros and ones", (x > 0).to(at::kFloat), Domain::mask},
      {"additive mask", (x * 0).masked_fill(x > 0, -HUGE_VAL), Domain::mask},
      {"integers", (x * 9).to(at::kLong), Domain::index},
      {"whole numbers", (x * 9).round(), Domain::patterned},
      {"rows that sum to 1", x.softmax(1), Domain::distribution},
      {"columns that sum to 1 in bfloat16", x.softmax(0).to(at::kBFloat16), Domain::distribution},
      {"log-probabilities", x.log_softmax(1), Domain::patterned},
      {"unit rows", x / x.norm(2, 1, true), Domain::patterned},
      {"symmetric", x + x.t(), Domain::patterned},
      {"sorted", std::get<0>(x.sort(1)), Domain::patterned},
      {"equal halves", at::cat({x, x}, 1), Domain::patterned},
      {"FP8", x.to(at::kFloat8_e4m3fn), Domain::patterned}};
  for (const auto& [name, value, kind] : inputs)
    EXPECT_EQ(infer_domains(with_input(value)).at(0).kind, kind) << name;
}

TEST(ADraw, DependsOnTheSeedAndTheIndexAlone) {
  constexpr int64_t kCount = 40'001;
  for (const Pattern::Kind kind : {Pattern::uniform, Pattern::centred, Pattern::sign, Pattern::wide}) {
    const Pattern pattern{.kind = kind, .scale = 4, .offset = -2};
    std::vector<float> expected(kCount);
    for (int64_t i = 0; i < kCount; ++i) expected[i] = pattern.at(7, i);
    EXPECT_TRUE(drawn({kCount}, at::kFloat, pattern, 7).equal(at::tensor(expected))) << kind;
  }
}

TEST(ADomain, HoldsEveryPatternInItsRange) {
  for (uint64_t seed = 0; seed < 40; ++seed) {
    const at::Tensor ends = std::get<0>((normal_values({2}, seed) * 9).sort());
    const Range range{seed % 4 == 1 ? -HUGE_VAL : ends[0].item<double>(),
                      seed % 4 == 2 ? HUGE_VAL : ends[1].item<double>()};
    const Problem problem{.arguments = {{.name = "x", .sizes = {8, 64}, .range = range}}};
    const Pattern pattern{
        .kind = static_cast<Pattern::Kind>(seed % 8), .scale = 0x1p5F, .step = 2, .density = 0.5};
    const at::Tensor x = ArgumentSource(problem, at::kFloat)
                             .make(problem, {.seed = seed, .inputs = pattern, .bands = {0x1p9}})
                             .at(0);
    EXPECT_TRUE((x.ge(range.low) & x.le(range.high)).all().item<bool>()) << "seed " << seed;
  }
}

TEST(TrainedValues, MoveZerosAndOnesAndKeepAVariancePositive) {
  const auto parameter = [](const at::Tensor& value) {
    return TensorSpec{.role = Role::parameter, .value = value};
  };
  const at::Tensor ones = at::ones({256});
  const Problem problem{.arguments = {parameter(ones.clone().requires_grad_()),
                                      parameter((ones * 0).requires_grad_()), parameter(ones),
                                      parameter(at::ones({16, 16}).tril())}};
  const Tensors t =
      ArgumentSource(problem, at::kFloat).make(problem, {.parameter_values = ParameterValues::trained});
  EXPECT_LT(t[0].min().item<double>(), 0);
  EXPECT_GT(t[0].max().item<double>(), 2);
  EXPECT_GT(t[1].abs().max().item<double>(), 1);
  EXPECT_GT(t[2].min().item<double>(), 0);
  EXPECT_GT(t[2].std().item<double>(), 0.3);
  EXPECT_TRUE(t[3].equal(problem.arguments[3].value));
}

TEST(TimedInputs, DifferInMoreThanAColumnScale) {
  const Problem problem = with_input(normal_values({16, 16}));
  const ArgumentSource source(problem, at::kFloat);
  const Tensors values = source.make(problem, {});
  source.vary_inputs(values, problem, 1);
  const at::Tensor ratios = values[0] / problem.arguments[0].value;
  EXPECT_GT(ratios.std(0).min().item<double>(), 0.1);
}

using AProblem = OnDevice<>;

TEST_P(AProblem, StaysInTheRangeThatItsReferenceAssertsOn) {
  const specimens::Kernel loss = [](const Tensors& t) { return at::binary_cross_entropy(t[0], t[1]); };
  const Problem problem{.arguments = {{.name = "p", .sizes = {64, 32}}, {.name = "t", .sizes = {64, 32}}}};
  const Verdict verdict = verdict_on(given_subject(problem, loss, loss, device()));
  EXPECT_EQ(verdict.grade, Grade::robust) << describe(verdict.findings);
  EXPECT_THAT(verdict.checks, testing::IsSupersetOf({"signed", "edges"}));
}

TEST_P(AProblem, MayDeclareARangeOrAFixedInput) {
  const specimens::Kernel absolute = [](const Tensors& t) { return t[0].abs(); };
  const specimens::Kernel copy = [](const Tensors& t) { return t[0].clone(); };
  Problem problem = with_input(normal_values({8, 32}).abs());
  const auto grade = [&] { return verdict_on(given_subject(problem, absolute, copy, device())).grade; };
  EXPECT_EQ(grade(), Grade::wrong);
  problem.arguments[0].range = {.low = 0};
  EXPECT_EQ(grade(), Grade::robust);
  problem.arguments[0].range = {.low = 1};
  EXPECT_THROW(grade(), Uncheckable);
  problem.arguments[0].range.reset();
  problem.arguments[0].fixed = true;
  EXPECT_EQ(grade(), Grade::robust);
}

TEST_P(AProblem, MayAddTrialsAndComparisons) {
  const specimens::Kernel twice = [](const Tensors& t) { return t[0] * 2; };
  const specimens::Kernel but_one_value = [](const Tensors& t) {
    return (t[0] * 2).masked_fill(t[0] == 1234.5, 0);
  };
  Problem problem = with_input(normal_values({8, 32}));
  const auto findings = [&] {
    return describe(verdict_on(given_subject(problem, twice, but_one_value, device())).findings);
  };
  EXPECT_EQ(findings(), "");
  problem.trials = {{"the magic number", {at::ones({8, 32}) * 1234.5}}};
  EXPECT_THAT(findings(), testing::StartsWith(
                              "declared: in the problem's trial 'the magic number', the output is wrong"));
  problem.comparisons[0] = [](auto&...) { return std::nullopt; };
  EXPECT_EQ(findings(), "");
  problem.comparisons[0] = [](const Tensors&, const at::Tensor& expected, const at::Tensor& got) {
    return expected.equal(got) ? std::nullopt : std::optional<std::string>("unequal");
  };
  EXPECT_THAT(findings(), testing::HasSubstr("fails the problem's own comparison: unequal"));
  // It takes no NaN, not even the reference's own.
  EXPECT_EQ(verdict_on(given_subject(problem, twice, twice, device())).grade, Grade::robust);
}

TEST_P(AProblem, HasSumsEvenIfItsRangeRulesOutNaN) {
  const specimens::Kernel centred = [](const Tensors& t) { return t[0] - t[0].mean(1, /*keepdim=*/true); };
  const Problem problem{.arguments = {{.name = "x", .sizes = {8, 64}, .range = Range{.low = 0}}}};
  EXPECT_THAT(verdict_on(given_subject(problem, centred, centred, device())).checks,
              testing::IsSupersetOf({"offset", "spikes"}));
}

TEST_P(AProblem, DoesNotTakeZerosBecauseItIsIllConditioned) {
  // Rounding x + 40 to bfloat16 leaves an error of an eighth of the answer.
  const specimens::Kernel coarse = [](const Tensors& t) { return (t[0] + 40) - 40; };
  const specimens::Kernel zeros = [](const Tensors& t) { return t[0] * 0; };
  Subject subject = given_subject(with_input(normal_values({16, 256})), coarse, zeros, device());
  subject.precision = Precision::bf16;
  EXPECT_THAT(describe(verdict_on(subject, {.checks = {"own"}}).findings), testing::StartsWith("own: "));
}

TEST_P(AProblem, IsSkippedIfItsReferenceGivesOnlyNaN) {
  const specimens::Kernel nan = [](const Tensors& t) { return t[0] * NAN; };
  EXPECT_THROW(verdict_on(given_subject(with_input(normal_values({8, 32})), nan, nan, device())),
               Uncheckable);
}

INSTANTIATE_TEST_SUITE_P(Checker, AProblem, testing::Combine(both_devices()), named());

}  // namespace
}  // namespace fusebench::check
