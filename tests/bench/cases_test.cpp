#include <set>
#include <sstream>

#include "reports/text.h"
#include "tests/bench/call.h"

namespace fusebench {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::SizeIs;

std::multiset<std::string> lines_of(const std::string& text) {
  std::multiset<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.insert(line);
  return lines;
}

TEST_F(BenchAll, WithoutAGpuChecksAndTimesOnTheCpuAndSaysWhy) {
  const std::string id = "hardtanh/small/cpu/fp32/fused";
  ASSERT_EQ(
      shell("env CUDA_VISIBLE_DEVICES= " + shell_quote(built("bench_all").string()) +
            " --benchmark_min_time=4x --benchmark_repetitions=2 --seed=5 '--benchmark_filter=^" + id + "$'"),
      0)
      << err_;
  EXPECT_THAT(err_, HasSubstr("using the CPU: "));
  EXPECT_THAT(out_, HasSubstr(id));
  const Report written = report();
  EXPECT_TRUE(written.complete);
  EXPECT_EQ(written.environment.seed, 5);
  EXPECT_GT(written.environment.threads, 0);
  EXPECT_THAT(written.environment.torch_version, testing::StartsWith("2."));

  const CaseResult fused = result("fused");
  ASSERT_THAT(fused.runs, SizeIs(2));
  EXPECT_THAT(fused.runs[1].candidate_ms, SizeIs(4));
  EXPECT_EQ(fused.speedup.value_or(Speedup{}).basis, "runs");
  EXPECT_THAT(fused.checks, testing::IsSupersetOf({"own", "signed", "timed"}));
  EXPECT_TRUE(fused.error && fused.achieved && fused.limit && fused.tf32);
  EXPECT_NE(fused.engine, "");
}

TEST_F(BenchAll, IdsSayWhatMakesACaseDiffer) {
  ASSERT_EQ(call("--device=cpu --set=in_features=8 --set=batch=1,2 --cache=cold,warm --pass=forward,backward "
                 "--benchmark_list_tests=true '--benchmark_filter=^(linear_relu_divide|relu)/'"),
            0);
  EXPECT_THAT(lines_of(out_), SizeIs(16));
  EXPECT_THAT(lines_of(out_),
              testing::IsSupersetOf(
                  {"relu/small+batch=1/cpu/fp32/fused",
                   "linear_relu_divide/small+batch=2+in_features=8+cache=cold/cpu/fp32/fused/backward"}));
}

TEST_F(BenchAll, AnAnchoredFilterMatchesAnIdPastedAsItIs) {
  const std::string id = "relu/small+batch=1/cpu/fp32/fused";
  ASSERT_EQ(call("--device=cpu --set=batch=1,10 --benchmark_list_tests '--benchmark_filter=^" + id + "$'"),
            0);
  EXPECT_EQ(out_, id + "\n");
}

TEST_F(BenchAll, ShardsHoldEachCaseOnce) {
  const std::string flags = "--device=cpu --benchmark_list_tests '--benchmark_filter=-linear|conv'";
  ASSERT_EQ(call(flags), 0);
  const auto all = lines_of(out_);
  EXPECT_THAT(all, SizeIs(13));
  std::string together;
  for (const char* shard : {"1/2", "2/2"}) {
    ASSERT_EQ(call(flags + " --shard=" + shard), 0);
    EXPECT_GE(lines_of(out_).size(), all.size() / 2);
    together += out_;
  }
  EXPECT_EQ(lines_of(together), all);
}

TEST_F(BenchAll, AShardPastTheLastCaseIsEmptyAndComplete) {
  ASSERT_EQ(call_twice("right", "--device=cpu --shard=2/2"), 0);
  EXPECT_TRUE(report().complete);
  EXPECT_THAT(report().cases, SizeIs(0));
  EXPECT_EQ(report().shard.value_or(Shard{}).total_cases, 1);
}

TEST_F(BenchAll, ExitsWith2IfItsOutputIsLost) {
  EXPECT_EQ(shell(R"(sh -c '"$0" --device=cpu --benchmark_list_tests >/dev/full' )" +
                  shell_quote(built("bench_all").string())),
            2);
  EXPECT_THAT(err_, testing::HasSubstr("cannot write to standard output"));
}

TEST_F(BenchAll, WorkThatAModelDoesNotDeclareComesFromItsGraph) {
  ASSERT_EQ(call_twice("", "--device=cpu --checks=none --benchmark_filter=^gram/"), 0) << err_;
  const Work work = result("copy").work.value_or(Work{});
  EXPECT_EQ(work.flops, 2 * 8 * 256 * 8);
  EXPECT_EQ(work.bytes, (8 * 256 + 8 * 8) * 4);
}

TEST_F(BenchAll, ReportsTheEngineTheWorkAndThePeakMemory) {
  ASSERT_EQ(call_twice("right", "--device=cpu --checks=none"), 0) << err_;
  const CaseResult right = result("right");
  EXPECT_EQ(right.engine, "right engine");
  EXPECT_EQ(right.work.value_or(Work{}).bytes, 2 * 64 * 256 * 4);
  EXPECT_NEAR(static_cast<double>(right.peak_bytes.value_or(Sides<int64_t>{}).candidate), 64 * 256 * 4, 64);
  EXPECT_THAT(right.checks, SizeIs(0));
  EXPECT_THAT(right.notes, Contains(Says("checks", "nothing was checked")));
}

TEST_F(BenchAll, TheReferenceCanBeItsOwnCandidate) {
  ASSERT_EQ(call_twice("reference", "--device=cpu --candidate=reference"), 0) << err_;
  EXPECT_THAT(result("reference").runs, SizeIs(1));
}

TEST_F(BenchAll, LayersAreChosenByNameOrAllAtOnce) {
  const std::string list = "--device=cpu --benchmark_list_tests ";
  ASSERT_EQ(call(list + "--shapes=bert,resnet-56-nhwc"), 0) << err_;
  EXPECT_EQ(out_, "linear_gelu/bert/cpu/fp32/fused\nconv_relu/resnet-56-nhwc/cpu/fp32/fused\n");
  ASSERT_EQ(call(list + "--shapes=bert,layers"), 0) << err_;
  EXPECT_THAT(lines_of(out_), SizeIs(6 + 2 * 7));
}

TEST_F(BenchAll, TheLibraryHasCasesOnRequestAndOnlyWhereItRuns) {
  const std::string list = "--benchmark_list_tests --benchmark_filter=/library ";
  EXPECT_EQ(call(list + "--device=cpu"), 2);
  ASSERT_EQ(call(list + "--device=cpu --candidate=library --pass=forward,backward"), 0) << err_;
  EXPECT_EQ(out_, "linear_gelu/small/cpu/fp32/library\n");

  ASSERT_EQ(call("--device=cpu --shapes=ragged --candidate=library --benchmark_min_time=4x "
                 "--benchmark_filter=/library"),
            0)
      << err_;
  EXPECT_EQ(result("library").engine, "_addmm_activation");
  EXPECT_THAT(result("library").runs, SizeIs(1));
}

TEST_F(BenchAll, TheLibraryIsTimedThoughItIsNotRobust) {
  EXPECT_EQ(call_twice("library"), 1);
  ASSERT_EQ(call_twice("library", "--device=cpu --candidate=library"), 0) << err_;
  EXPECT_THAT(result("library").runs, SizeIs(1));
  EXPECT_THAT(out_, HasSubstr("correct, not robust [nonfinite]"));
}

TEST_F(BenchAll, AVariantIsCheckedAsDeclaredAndTheReportSaysSo) {
  ASSERT_EQ(call_twice("variant"), 0) << err_;
  EXPECT_THAT(result("variant").runs, SizeIs(1));
  EXPECT_THAT(result("variant").notes, Contains(Says("baseline", "differs from the reference")));
  EXPECT_THAT(out_, HasSubstr("[variant] it triples"));
}

TEST_F(BenchAll, ACaseThatCannotRunIsSkippedWithTheReason) {
  EXPECT_EQ(call_twice("right", "--device=cpu --set=rows=0,1000000000000"), 2);
  const auto cases = report().cases;
  ASSERT_THAT(cases, SizeIs(2));
  EXPECT_THAT(cases, testing::Each(testing::Field(&CaseResult::status, Status::skipped)));
  EXPECT_THAT(cases[0].findings, Contains(Says("skipped", "rows is 0")));
  EXPECT_THAT(cases[1].findings, Contains(Says("skipped", " bytes")));

  EXPECT_EQ(call_twice("right|cuda_only", "--device=cpu --check-only"), 0);
  EXPECT_THAT(result("cuda_only").findings, Contains(Says("skipped", "does not support fp32 on cpu")));
  EXPECT_THAT(result("right").runs, SizeIs(0));
}

TEST_F(BenchAll, AWorkerCanBeStartedByHand) {
  EXPECT_EQ(shell(shell_quote(built("fusebench_worker").string()) +
                  " --device=cpu --shapes=ragged --check-only --case=relu/ragged/cpu/fp32/fused"),
            0);
  EXPECT_THAT(out_, HasSubstr("\"ok\""));
}

// A driver library among these would keep the programs from starting on a machine with no GPU.
TEST_F(BenchAll, TheDriverLinksNoTorchAndNothingLinksNvidiasDriver) {
  ASSERT_EQ(shell("ldd " + shell_quote(built("bench_all").string())), 0);
  EXPECT_THAT(out_, testing::Not(HasSubstr("libtorch_cpu")));
  ASSERT_EQ(shell("readelf -d " + shell_quote(built("libfusebench_harness.so").string())), 0);
  EXPECT_THAT(out_, HasSubstr("libtorch_cpu"));
  EXPECT_THAT(out_, testing::Not(testing::ContainsRegex("libcuda\\.so|libnvidia-ml")));
}

}  // namespace
}  // namespace fusebench
