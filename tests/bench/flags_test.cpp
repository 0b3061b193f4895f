#include <cstdlib>
#include <fstream>
#include <stdexcept>

#include "bench/protocol/options.h"
#include "reports/text.h"
#include "tests/bench/call.h"

namespace fusebench {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Options parsed(const std::vector<std::string>& arguments) {
  return parse_options(arguments).value_or(Options{});
}

TEST(Flags, TakeValuesAsPeopleTypeThem) {
  const Options options =
      parsed({"--device=CUDA, cpu,", "--precision", "Bf16\r", "--precision=bf16,fp32", "--set= batch = 2, 4",
              "--set=batch=4,8", "--shard= 2 / 3", "--benchmark_filter=", "--seed=1", "--seed=7"});
  EXPECT_THAT(options.devices, ElementsAre("cuda", "cpu"));
  EXPECT_THAT(options.precisions, ElementsAre("bf16", "fp32"));
  EXPECT_THAT(options.sweeps, ElementsAre(Sweep{{{"batch", "2"}}, {{"batch", "4"}}, {{"batch", "8"}}}));
  EXPECT_EQ(options.shard.value_or(Shard{}).index, 2);
  EXPECT_EQ(options.filter, "");
  EXPECT_EQ(options.seed, 7);
}

TEST(Flags, SetHasOneSpellingForEachValue) {
  for (const auto& [given, spelt] : SetValues{{"1E-5", "1e-05"},
                                              {"2.", "2.0"},
                                              {".50", "0.5"},
                                              {"1e20", "1e20"},
                                              {"-1", "-1"},
                                              {"8 X 16", "8x16"},
                                              {"0", "0"}}) {
    EXPECT_THAT(parsed({"--set=a=" + given}).sweeps, ElementsAre(Sweep{{{"a", spelt}}}));
  }
}

TEST(Flags, SetMovesNamesTogether) {
  EXPECT_THAT(parsed({"--set=n:m=1:2,3", "--set=m:n=2:1"}).sweeps,
              ElementsAre(Sweep{{{"m", "2"}, {"n", "1"}}, {{"m", "3"}, {"n", "3"}}}));
  EXPECT_THROW(parse_options({"--set=m:n=1", "--set=n=2"}), std::invalid_argument);
}

TEST(Flags, MinTimeTakesTheFormsOfEveryGoogleBenchmark) {
  EXPECT_EQ(parsed({"--benchmark_min_time=0.25"}).budget.seconds, 0.25);
  EXPECT_EQ(parsed({"--benchmark_min_time=0.25s"}).budget.seconds, 0.25);
  EXPECT_EQ(parsed({"--benchmark_min_time=12x"}).budget.pairs, 12);
}

TEST(Flags, APathMayStartAtHome) {
  const char* home = std::getenv("HOME");
  if (home == nullptr) GTEST_SKIP() << "HOME is not set";
  EXPECT_EQ(parsed({"--report=~/r.json"}).report, std::string(home) + "/r.json");
  EXPECT_EQ(parsed({"--report=a=~/r.json"}).report, "a=~/r.json");
}

TEST(Flags, ChecksDefaultToAll) {
  EXPECT_TRUE(parsed({}).has_check("timed"));
  EXPECT_FALSE(parsed({"--checks=own"}).has_check("timed"));
  EXPECT_TRUE(parsed({"--checks=none"}).checks.empty());
}

TEST(Flags, ChecksCanBeLeftOut) {
  for (const char* flag : {"--checks=all,-layout", "--checks= -Layout , ALL", "--checks=-layout"}) {
    EXPECT_EQ(parsed({flag}).checks.size(), all_checks().size() - 1) << flag;
    EXPECT_FALSE(parsed({flag}).has_check("layout")) << flag;
  }
}

TEST(Flags, RobustIsRequiredUnlessSaidOtherwise) {
  EXPECT_EQ(parsed({}).require, Grade::robust);
  EXPECT_EQ(parsed({"--require= Correct\r"}).require, Grade::correct);
}

TEST(Flags, AFlagIsNotTakenForAForgottenValue) {
  for (const std::string flag : {"--report", "--benchmark_filter"}) {
    const auto parse = [&] { parse_options({flag, "--check-only"}); };
    EXPECT_THAT(parse, testing::ThrowsMessage<std::invalid_argument>(HasSubstr(flag + " needs a value")));
  }
  EXPECT_EQ(parsed({"--check-only", "--benchmark_filter", "-relu"}).filter, "-relu");
}

TEST(Flags, EagerIsNoOtherBaseline) {
  const Options options = parsed({"--baseline=Eager"});
  EXPECT_EQ(options.baseline, "");
  EXPECT_THAT(options.replayed_flags, testing::IsEmpty());
}

TEST(Flags, BadValuesAreNamed) {
  const std::vector<std::pair<std::string, std::string>> calls{
      {"--device=tpu", "'tpu' is not one of cuda, cpu"},
      {"--device=", "needs a value"},
      {"--checks=owm", "own"},
      {"--checks=none,own", "cannot be combined"},
      {"--checks=all,-lay", "'lay' is not one of"},
      {"--checks=own,-own", "every check"},
      {"--checks=all,-output", "always runs"},
      {"--require=wrong", "'wrong' is not one of robust, correct"},
      {"--require=robust,correct", "one grade"},
      {"--set=batch", "NAME=V"},
      {"--set=batch=2,height=3", "repeat --set"},
      {"--checks=gradient", "--pass=backward"},
      {"--set=batch=1,024", "thousands"},
      {"--set=batch=nan", "a float or a shape"},
      {"--set=shape=8x", "whole number"},
      {"--set=m:n=1:2:3", "one for each name"},
      {"--set=m:m=1", "two ways"},
      {"--set=batch=99999999999999999999", "whole number"},
      {"--shard=0/2", "from 1 to 2"},
      {"--shard=3/2", "from 1 to 2"},
      {"--timeout=0", "more than zero"},
      {"--timeout=nan", "seconds"},
      {"--benchmark_repetitions=0", "from 1"},
      {"--benchmark_format=xml", "'xml'"},
      {"--candidate=c.py", "needs a --problem"},
      {"--plugin=absent.so", "absent.so"},
      {"--frobnicate", "--frobnicate"},
      {"hardtanh", "'hardtanh'"}};
  for (const auto& [argument, cause] : calls) {
    const auto parse = [&text = argument] { parse_options({text}); };
    EXPECT_THAT(parse, testing::ThrowsMessage<std::invalid_argument>(HasSubstr(cause))) << argument;
  }
}

// Google Benchmark on its own exits with 0 from most of these.
TEST_F(BenchAll, ABadCallExitsWith2BeforeMeasuringAndKeepsTheOldReport) {
  std::ofstream(file("fusebench-report.json")) << "old";
  const std::vector<std::pair<std::string, std::string>> calls{
      {"--benchmark_frobnicate=1", "--benchmark_frobnicate"},
      {"--benchmark_time_unit=years", "years"},
      {"'--benchmark_filter=('", "not a regular expression"},
      {"--benchmark_filter=nothing", "hardtanh/small/cpu/fp32/fused"},
      {"--set=bacth=2", "batch"},
      {"--set=batch=-1", "'-1'"},
      {"--set=batch=2,1.5", "'1.5' is not a whole number"},
      {"--shapes=huge", "ragged"},
      {"--report=absent/report.json", "absent/report.json"},
      {"--benchmark_out=absent/rows.json", "absent/rows.json"},
      {"--benchmark_out=./fusebench-report.json", "named twice"}};
  for (const auto& [flags, cause] : calls) {
    EXPECT_EQ(call("--device=cpu " + flags), 2) << flags;
    EXPECT_THAT(err_, HasSubstr(cause));
    EXPECT_THAT(err_, testing::Not(HasSubstr("[1/")));
    EXPECT_EQ(out_, "");
    EXPECT_EQ(contents("fusebench-report.json"), "old");
  }
}

TEST_F(BenchAll, NoCaseIsNamedTf32WhenNvidiasOverrideTurnsItOff) {
  ASSERT_EQ(shell("env NVIDIA_TF32_OVERRIDE=0 " + shell_quote(built("bench_all").string()) +
                  " --device=cuda --benchmark_list_tests"),
            0);
  EXPECT_THAT(out_, HasSubstr("conv_transpose_subtract_tanh/documented/cuda/fp32/fused"));
  EXPECT_THAT(out_, testing::Not(HasSubstr("tf32")));
}

TEST_F(BenchAll, RefusesAPluginFromAnotherBuild) {
  const std::string library = read_file(built("libfusebench_test_faults.so"), int64_t{1} << 30);
  for (const std::string part : {"API ", "torch ", "C++11 ABI "}) {
    std::string other = library;
    other[other.find(part, other.find("fusebench plug-in for ")) + part.size()] = '9';
    replace_file(file("other.so"), other);
    EXPECT_EQ(call("--plugin=other.so"), 2);
    EXPECT_THAT(err_, testing::AllOf(HasSubstr("other.so"), HasSubstr(part + "9"), HasSubstr("rebuild")));
  }
}

TEST_F(BenchAll, RefusesADuplicateNameAndAFileThatIsNoPlugin) {
  std::filesystem::copy_file(built("libfusebench_test_faults.so"), file("copy.so"));
  EXPECT_EQ(call_twice("right", "--plugin=copy.so"), 2);
  EXPECT_THAT(err_, testing::AllOf(HasSubstr("copy.so"), HasSubstr("twice")));
  replace_file(file("text.so"), "text");
  EXPECT_EQ(call("--plugin=text.so"), 2);
  EXPECT_THAT(err_, HasSubstr("not a plug-in"));
}

}  // namespace
}  // namespace fusebench
