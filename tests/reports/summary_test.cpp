#include "reports/json.h"
#include "reports/statistics.h"
#include "reports/text.h"
#include "tests/reports/samples.h"

namespace fusebench::test {
namespace {

TEST(Statistics, StudentTMatchesPrintedTables) {
  EXPECT_NEAR(student_t(0.025, 1), 12.706, 1e-3);
  EXPECT_NEAR(student_t(0.025, 2), 4.303, 1e-3);
  EXPECT_NEAR(student_t(0.005, 9), 3.250, 1e-3);
  EXPECT_NEAR(student_t(0.0005, 30), 3.646, 1e-3);
}

TEST(Statistics, MedianIntervalUsesTheSignTestsRanks) {
  std::vector<double> values;
  for (int i = 20; i >= 1; --i) values.push_back(i);
  const Estimate estimate = estimate_median(values, 0.025);
  EXPECT_EQ(estimate.value, 10.5);
  EXPECT_EQ(estimate.low, 6);
  EXPECT_EQ(estimate.high, 15);
}

TEST(Summary, IntervalsHoldTheTruthNineteenTimesInTwenty) {
  for (const Timing kind : {Timing{.runs = 1, .noise = 0}, Timing{.runs = 3, .noise = 0.05}}) {
    int held = 0;
    for (unsigned seed = 0; seed < 1000; ++seed) {
      const Speedup speedup =
          *timed_case("m", {.runs = kind.runs, .noise = kind.noise, .seed = seed}).speedup;
      held += speedup.low <= 2 && 2 <= speedup.high ? 1 : 0;
      ASSERT_EQ(speedup.basis, kind.runs == 1 ? "samples" : "runs");
    }
    EXPECT_GE(held, 930);
    EXPECT_LE(held, 990);
  }
}

TEST(Summary, GivesRatesAndTheNearerLimit) {
  CaseResult result = timed_case("m");
  result.runs = {{.reference_ms = {40, 20, 400}, .candidate_ms = {10, 5, 100}}};
  summarize(result);
  EXPECT_DOUBLE_EQ(*result.candidate_ms, 10);
  EXPECT_DOUBLE_EQ(result.speedup->value, 4);
  EXPECT_DOUBLE_EQ(result.achieved->gb_per_s, 1);
  EXPECT_DOUBLE_EQ(result.limit->share, 0.5);
  EXPECT_EQ(result.limit->bound, "compute");
}

TEST(Summary, ACaseThatIsNotOkHasNoSpeedup) {
  const CaseResult result = failed_case("m", Status::wrong);
  EXPECT_FALSE(result.speedup || result.candidate_ms || result.limit);
}

Source shard(int64_t index, const std::string& model) {
  Source source = source_of({timed_case(model)}, model + ".json");
  source.report.shard = Shard{.index = index, .count = 2, .total_cases = 2};
  return source;
}

TEST(Shards, JoinInSeries) {
  const auto sources =
      join_shards({shard(2, "b"), shard(1, "a"), shard(1, "a"), shard(2, "b"), source_of({})});
  ASSERT_EQ(sources.size(), 3);
  EXPECT_EQ(sources[0].report.cases.size(), 2);
  EXPECT_THAT(warnings(sources[1]), testing::IsEmpty());
}

TEST(Shards, KeepEachCaseWhole) {
  Source graded = shard(2, "b");
  graded.report.cases = {with_constant_output(graded_case("b", Grade::correct))};
  EXPECT_EQ(to_json(join_shards({graded, shard(1, "a")})[0].report.cases[1]),
            to_json(graded.report.cases[0]));
}

TEST(Shards, NoticeWhatIsMissingRepeatedOrForeign) {
  using testing::HasSubstr;
  EXPECT_EQ(join_shards({shard(1, "a")})[0].missing, "missing shard 2/2");
  EXPECT_THAT(thrown_by([] {
                join_shards({shard(1, "a"), shard(1, "a")});
              }),
              HasSubstr("shard 1/2 is repeated"));
  EXPECT_THAT(thrown_by([] {
                join_shards({shard(1, "a"), shard(2, "a")});
              }),
              HasSubstr("in another shard too"));
  Source other = shard(2, "b");
  other.report.cases.clear();
  EXPECT_EQ(join_shards({shard(1, "a"), other})[0].missing, "the shards hold 1 of 2 cases");
  other.report.environment.commit = "def";
  EXPECT_THAT(thrown_by([&] { join_shards({shard(1, "a"), other}); }), HasSubstr("commit differs"));
}

TEST(Progress, ShowsTheTimeLeftAtThePaceSoFar) {
  EXPECT_EQ(progress_label(0, 115, 0), "[1/115]");
  EXPECT_EQ(progress_label(15, 115, 45), "[16/115, 5 min left]");
  EXPECT_EQ(progress_label(110, 115, 330), "[111/115, 15 s left]");
}

}  // namespace
}  // namespace fusebench::test
