// Every built-in candidate of every registered model passes every check.
#include <fmt/format.h>
#include <torch/version.h>

#include "bench/timing/stopwatch.h"
#include "tests/check/on_device.h"

namespace fusebench::check {
namespace {

constexpr bool kTorchHasHalfOnCpu = TORCH_VERSION_MAJOR > 2 || TORCH_VERSION_MINOR >= 3;

class EachBuiltin : public OnDevice<size_t> {
 protected:
  void SetUp() override {
    OnDevice::SetUp();
    if (!candidate.supports(device().type(), Precision::fp32)) GTEST_SKIP() << "it is not for this device";
  }

  void expect_right_at(const std::string& shape) {
    for (const Precision precision : {Precision::fp32, Precision::tf32, Precision::fp16, Precision::bf16}) {
      if (precision == Precision::tf32 && device().is_cpu()) continue;
      if (precision == Precision::fp16 && device().is_cpu() && !kTorchHasHalfOnCpu) continue;
      // Backward comparators the outputs too, but of a call that records a graph.
      for (const bool backward : {false, true}) {
        const Subject subject{model, candidate, make_problem(model, shape), device(), precision, backward};
        EXPECT_EQ(describe(verdict_on(subject, {}, /*timed_pairs=*/2).findings), "")
            << name_of(precision) << (backward ? " backward" : " forward");
      }
    }
  }

  const Candidate& candidate = builtins().candidates()[std::get<1>(GetParam())];
  const Model& model = builtins().model(candidate.model);
};

// The blocks share their kernels, and are too many to take in every precision each time. So do the rivals.
TEST_P(EachBuiltin, IsRightAtRagged) {
  if (!is_block(model) && candidate.name == "fused") return expect_right_at("ragged");
  const Subject subject{model, candidate, make_problem(model, "ragged"), device(),
                        default_precision(model, device().type())};
  EXPECT_EQ(describe(verdict_on(subject, {}, /*timed_pairs=*/2).findings), "");
}

// These take minutes: ask for one with --gtest_also_run_disabled_tests --gtest_filter='*AtSmall*'.
TEST_P(EachBuiltin, DISABLED_IsRightInEveryPrecision) { expect_right_at("ragged"); }
TEST_P(EachBuiltin, DISABLED_IsRightAtSmall) { expect_right_at("small"); }

// Ask for it in the same way. It also prints where the checker's time goes.
TEST_P(EachBuiltin, DISABLED_IsRightAtItsDefaults) {
  const timing::Stopwatch watch;
  std::string steps;
  const Settings settings{.on_step = [&](const std::string& step, Grade) {
    steps += fmt::format("{:.2f} {}, ", watch.seconds(), step);
  }};
  const Problem problem = make_problem(model, device().is_cuda() ? "documented" : "small");
  const Verdict verdict =
      verdict_on({model, candidate, problem, device(), default_precision(model, device().type())}, settings);
  EXPECT_EQ(describe(verdict.findings), "");
  fmt::print("{}, seconds: {}{:.2f} done\n", model.name, steps, watch.seconds());
}

std::string builtin_suffix(const EachBuiltin::ParamType& parameters) {
  const Candidate& candidate = builtins().candidates()[std::get<1>(parameters)];
  return "_" + candidate.model + "_" + candidate.name;
}

INSTANTIATE_TEST_SUITE_P(Checker, EachBuiltin,
                         testing::Combine(both_devices(),
                                          testing::Range(size_t{0}, builtins().candidates().size())),
                         named(builtin_suffix));

TEST(Registry, RefusesAShapeThatReadsAsAnotherWithASet) {
  Registry builtins;
  register_builtins(builtins);
  const auto add_with = [&](const std::string& shape) {
    Model model = builtins.model("hardtanh");
    model.shapes.push_back({.name = shape});
    Registry().add(model);
  };
  EXPECT_THROW(add_with("small+batch=2"), std::invalid_argument);
  EXPECT_NO_THROW(add_with("small+bias"));
  EXPECT_NO_THROW(add_with("m=2+n=3"));
}

}  // namespace
}  // namespace fusebench::check
