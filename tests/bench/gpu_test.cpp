#include "tests/bench/call.h"

namespace fusebench {
namespace {

using testing::Contains;
using testing::SizeIs;

class BenchAllOnGpu : public BenchAll {
 protected:
  void SetUp() override {
    static const bool usable =
        call("--benchmark_list_tests") == 0 && out_.find("/cuda/") != std::string::npos;
    if (!usable) GTEST_SKIP() << "no usable GPU";
  }
};

TEST_F(BenchAllOnGpu, AStickyErrorCostsOneCase) {
  EXPECT_EQ(call_twice("bad_address|synchronises", "--device=cuda"), 1);
  EXPECT_EQ(result("bad_address").status, Status::error) << out_;
  EXPECT_THAT(result("bad_address").findings, Contains(Says("exception", "illegal memory access")));

  // Reaching here also shows that the head start for device times does not deadlock a call that synchronises.
  const CaseResult next = result("synchronises");
  ASSERT_EQ(next.status, Status::ok) << out_;
  EXPECT_THAT(next.runs.at(0).candidate_device_ms, SizeIs(6));
  EXPECT_EQ(next.cache, "cold");
  EXPECT_GT(next.rated.value_or(Rates{}).gb_per_s, next.ceilings.value_or(Rates{}).gb_per_s);
  EXPECT_NEAR(static_cast<double>(next.peak_bytes.value_or(Sides<int64_t>{}).candidate), 64 * 256 * 4, 1024);
}

TEST_F(BenchAllOnGpu, WorkOnAnotherStreamIsCounted) {
  ASSERT_EQ(call_twice("side_stream", "--device=cuda --checks=none --set=rows=1000000"), 0) << out_;
  EXPECT_THAT(result("side_stream").notes, Contains(Says("stream", "until the GPU is idle")));
  EXPECT_THAT(result("side_stream").notes, testing::Not(Contains(Says("timed", "faster than the hardware"))));
}

TEST_F(BenchAllOnGpu, APersistingWindowIsRemoved) {
  ASSERT_EQ(call_twice("persisting", "--device=cuda --checks=none"), 0) << out_;
  EXPECT_THAT(result("persisting").notes, Contains(Says("cache", "persisting L2")));
}

}  // namespace
}  // namespace fusebench
