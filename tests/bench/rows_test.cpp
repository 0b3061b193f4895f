// Google Benchmark's own output, in the situations where it would otherwise break or abort.
#include <nlohmann/json.hpp>

#include "tests/bench/call.h"

namespace fusebench {
namespace {

using testing::HasSubstr;

TEST_F(BenchAll, JsonAndCsvStayValidWithRepetitionsAFailedFirstCaseAndAChattyCandidate) {
  EXPECT_EQ(call_twice("exception|chatty",
                       "--device=cpu --benchmark_repetitions=2 --benchmark_format=json "
                       "--benchmark_out=rows.csv --benchmark_out_format=csv"),
            1);
  const auto rows = nlohmann::json::parse(out_).at("benchmarks");
  EXPECT_EQ(rows.at(0).at("error_occurred"), true);
  EXPECT_FALSE(rows.at(0).contains("speedup"));

  const auto& timed = rows.at(2);
  EXPECT_EQ(timed.at("name"), "twice/small/cpu/fp32/chatty");
  const std::vector<double> samples = result("chatty").runs.at(0).candidate_ms;
  EXPECT_GE(timed.at("real_time").get<double>(), std::ranges::min(samples));
  EXPECT_LE(timed.at("real_time").get<double>(), std::ranges::max(samples));
  EXPECT_GT(timed.at("reference_ms").get<double>(), 0);
  EXPECT_GT(timed.at("speedup").get<double>(), 0);

  EXPECT_THAT(contents("rows.csv"), HasSubstr("\"speedup\"\n\"twice/small/cpu/fp32/exception\""));
  EXPECT_THAT(contents("rows.csv"), HasSubstr("chatty_mean"));
}

TEST_F(BenchAll, RepeatedRowsWithNoTimeHoldNoBareNaN) {
  EXPECT_EQ(
      call_twice("right", "--device=cpu --check-only --benchmark_repetitions=2 --benchmark_out=rows.json"),
      0);
  EXPECT_TRUE(nlohmann::json::accept(contents("rows.json"))) << contents("rows.json");
}

}  // namespace
}  // namespace fusebench
