#include "reports/gate/gate.h"

#include "reports/gate/output.h"
#include "tests/reports/samples.h"

namespace fusebench::test {
namespace {

using gate::Outcome;
using gate::Verdict;
using testing::HasSubstr;

gate::Decision against_baseline(const Source& head, const gate::Options& options = {}) {
  const Source base = source_of({timed_case("m"), timed_case("n")}, "base.json");
  return decide(&base, head, options);
}

gate::CaseVerdict verdict_on(const CaseResult& head, const gate::Options& options = {}) {
  return against_baseline(source_of({head, timed_case("n")}), options).cases.front();
}

void expect_verdict(const Timing& head, Verdict verdict, const std::string& reason) {
  const gate::CaseVerdict result = verdict_on(timed_case("m", head));
  EXPECT_EQ(result.verdict, verdict) << result.reason;
  EXPECT_THAT(result.reason, HasSubstr(reason));
}

CaseResult noisy_case() {
  CaseResult result = timed_case("m", {.runs = 0});
  for (const double ms : {5, 7, 10, 14, 20})
    result.runs.push_back({.reference_ms = {20}, .candidate_ms = {ms}});
  return result;
}

TEST(Gate, SaysWhichSideMoved) {
  expect_verdict({.seed = 2}, Verdict::unchanged, "within 10%");
  expect_verdict({.candidate_ms = 12}, Verdict::regressed, "the reference shows no clear change");
  expect_verdict({.candidate_ms = 8}, Verdict::improved, "the candidate is faster");
  expect_verdict({.reference_ms = 10}, Verdict::unchanged, "the reference is faster");
  expect_verdict({.reference_ms = 30, .candidate_ms = 12}, Verdict::regressed, "the reference is slower");
}

TEST(Gate, SaysWhyAChangeIsNotThatOfTheTimesShown) {
  const auto shown = [](const CaseResult& head) {
    return to_text(gate::to_document(against_baseline(source_of({head, timed_case("n")}))));
  };
  CaseResult head = timed_case("m");
  EXPECT_THAT(shown(head), testing::Not(HasSubstr("fastest samples")));
  for (auto& run : head.runs) run.candidate_ms.front() /= 2;
  EXPECT_THAT(shown(head), HasSubstr("fastest samples"));
}

TEST(Gate, NoiseIsInconclusive) {
  EXPECT_EQ(verdict_on(noisy_case()).verdict, Verdict::inconclusive);
  CaseResult one_run = timed_case("m");
  one_run.runs = {{.reference_ms = {20, 20, 20, 20}, .candidate_ms = {10, 25, 40, 15}}};
  EXPECT_EQ(verdict_on(one_run).verdict, Verdict::inconclusive);
}

TEST(Gate, SaysHowSmallAChangeItCouldSee) {
  const double seen = *verdict_on(timed_case("m", {.runs = 1})).detectable;
  EXPECT_GT(seen, *verdict_on(timed_case("m")).detectable);
  EXPECT_EQ(verdict_on(timed_case("m", {.candidate_ms = 10 * (1 + seen), .runs = 1})).verdict,
            Verdict::regressed);
}

TEST(Gate, MoreCasesNeedMoreEvidence) {
  const CaseResult base = timed_case("m", {.runs = 1});
  const CaseResult head = timed_case("m", {.candidate_ms = 12, .runs = 1});
  EXPECT_EQ(gate::judge_case(&base, &head, {.threshold = 0.1, .cases = 1}).verdict, Verdict::regressed);
  EXPECT_EQ(gate::judge_case(&base, &head, {.threshold = 0.1, .cases = 500}).verdict, Verdict::inconclusive);
}

TEST(Gate, TheThresholdIsTheUsers) {
  EXPECT_EQ(verdict_on(timed_case("m", {.candidate_ms = 12}), {.threshold = 0.3}).verdict,
            Verdict::unchanged);
  EXPECT_DOUBLE_EQ(gate::parse_threshold(" 5 %"), 0.05);
  EXPECT_DOUBLE_EQ(gate::parse_threshold("0.05"), 0.05);
  for (const char* bad : {"5", "-1%", "nan", "0,05", "5%%"})
    EXPECT_ANY_THROW(gate::parse_threshold(bad)) << bad;
}

TEST(Gate, NeverPassesAFailedSkippedOrMissingCase) {
  for (const Status status :
       {Status::wrong, Status::crashed, Status::timeout, Status::error, Status::skipped}) {
    const gate::CaseVerdict result = verdict_on(failed_case("m", status));
    EXPECT_EQ(outcome_of(result.verdict), Outcome::fail);
    EXPECT_THAT(result.reason, HasSubstr("the cause"));
  }
  EXPECT_EQ(against_baseline(source_of({timed_case("n")})).cases.front().verdict, Verdict::missing);
  EXPECT_EQ(verdict_on(timed_case("m", {.runs = 0})).verdict, Verdict::incomparable);
}

TEST(Gate, NeverPassesAnIncompleteOrEmptyReport) {
  const Source whole = source_of({timed_case("m"), timed_case("n"), timed_case("new")});
  EXPECT_EQ(against_baseline(whole).outcome(), Outcome::pass);
  EXPECT_EQ(against_baseline(whole).cases.back().verdict, Verdict::added);
  Source cut = whole;
  cut.report.complete = false;
  for (const Source& bad : {cut, source_of({}), source_of({failed_case("m", Status::skipped)})}) {
    EXPECT_EQ(decide(nullptr, bad, gate::Options{}).outcome(), Outcome::fail);
    EXPECT_THAT(thrown_by([&] { decide(&bad, whole, gate::Options{}); }), HasSubstr("the baseline"));
  }
}

TEST(Gate, RefusesOtherHardwareAndNamesOtherDifferences) {
  Source head = source_of({timed_case("m"), timed_case("n")});
  head.report.environment.torch_version = "2.3.1";
  EXPECT_THAT(against_baseline(head).notes, testing::ElementsAre(HasSubstr("torch_version differs")));
  head.report.environment.device_name = "Another";
  EXPECT_THAT(thrown_by([&] { against_baseline(head); }), HasSubstr("other hardware"));
  EXPECT_EQ(against_baseline(head, {.allow_different_hardware = true}).outcome(), Outcome::pass);
}

TEST(Gate, HoldsSpeedupsToTheirFloors) {
  const Source head = source_of({timed_case("m", {.noise = 0.03}, "fused", "small+batch=2")});
  const auto outcome = [&](const std::string& floor) {
    return gate::decide(nullptr, head, {.floors = {gate::parse_floor(floor)}}).outcome();
  };
  EXPECT_EQ(outcome("batch=2=1.5"), Outcome::pass);
  EXPECT_EQ(outcome("^m/=2.5x"), Outcome::fail);
  EXPECT_EQ(outcome("m=2"), Outcome::inconclusive);
  EXPECT_THAT(thrown_by([&] { outcome("typo=1"); }), HasSubstr("matches no case"));
  EXPECT_THAT(thrown_by([&] { outcome("(=1"); }), HasSubstr("bad regex"));
  EXPECT_THAT(thrown_by([&] { outcome("m=1,5"); }), HasSubstr("is not REGEX=X"));
  EXPECT_EQ(verdict_on(timed_case("m"), {.floors = {gate::parse_floor("m=3")}}).verdict,
            Verdict::below_floor);
  EXPECT_EQ(verdict_on(timed_case("m", {.candidate_ms = 15}), {.floors = {gate::parse_floor("m=1")}}).verdict,
            Verdict::regressed);
}

gate::CaseVerdict judged(const CaseResult& base, const CaseResult& head) {
  return gate::judge_case(&base, &head, {.threshold = 0.1});
}

TEST(Gate, AFallInGradeFails) {
  const auto expect_fall = [](const CaseResult& base, const CaseResult& head, const std::string& reason) {
    const Source before = source_of({base});
    const gate::Decision decision = decide(&before, source_of({head}), gate::Options{});
    EXPECT_EQ(decision.outcome(), Outcome::fail);
    EXPECT_EQ(decision.cases[0].reason, "the grade fell from " + reason);
  };
  for (const int runs : {5, 0}) {
    expect_fall(graded_case("m", Grade::robust, {.runs = runs}),
                graded_case("m", Grade::correct, {.runs = runs}),
                "robust to correct: [nonfinite] drops a NaN");
  }
  CaseResult wrong = not_robust_enough("m");
  wrong.grade = Grade::wrong;
  wrong.findings.push_back({.check = "stale", .message = "an old result", .grade = Grade::correct});
  expect_fall(not_robust_enough("m"), wrong, "correct to wrong: [stale] an old result");
  CaseResult less_checked = graded_case("m", Grade::correct);
  less_checked.notes.clear();
  expect_fall(graded_case("m", Grade::robust), less_checked,
              "robust to correct: no check failed, so fewer must have run");
}

TEST(Gate, OtherChangesOfGradePass) {
  const auto expect_pass = [](const CaseResult& base, const CaseResult& head, const auto& reason) {
    const gate::CaseVerdict result = judged(base, head);
    EXPECT_EQ(outcome_of(result.verdict), Outcome::pass);
    EXPECT_THAT(result.reason, reason);
  };
  const CaseResult correct = graded_case("m", Grade::correct);
  const CaseResult robust = graded_case("m", Grade::robust);
  expect_pass(correct, robust, HasSubstr("rose from correct to robust"));
  expect_pass(not_robust_enough("m"), robust, HasSubstr("rose from correct to robust"));
  expect_pass(robust, timed_case("m"), HasSubstr("the grade was robust, and now too few checks ran"));
  expect_pass(timed_case("m"), correct, testing::Not(HasSubstr("grade")));
  expect_pass(correct, correct, testing::Not(HasSubstr("grade")));
}

TEST(Gate, AConstantOutputMeetsNoFloor) {
  const CaseResult head = with_constant_output(timed_case("m"));
  const gate::Options floor{.floors = {gate::parse_floor("^m=1")}};
  EXPECT_EQ(decide(nullptr, source_of({head}), floor).outcome(), Outcome::fail);
  EXPECT_EQ(verdict_on(head, floor).verdict, Verdict::failed);
  EXPECT_EQ(verdict_on(head).verdict, Verdict::unchanged);
}

TEST(Gate, AFloorGoesByTheSamples) {
  CaseResult head = timed_case("m");
  head.speedup = Speedup{.value = 9, .low = 9, .high = 9};
  EXPECT_EQ(verdict_on(head, {.floors = {gate::parse_floor("m=3")}}).verdict, Verdict::below_floor);
}

TEST(Gate, SaysWhenChecksWereSwitchedOff) {
  CaseResult head = graded_case("m", Grade::robust);
  const auto notes = [&] {
    return decide(nullptr, source_of({head, graded_case("n", Grade::correct)}), gate::Options{}).notes;
  };
  EXPECT_THAT(notes(), testing::IsEmpty());
  head.grade.reset();
  EXPECT_THAT(notes(), testing::ElementsAre(HasSubstr("checks switched off, in 1 of its cases")));
}

TEST(Gate, JunitNamesAreUniqueAndFailuresHaveABody) {
  const std::string xml = to_junit(gate::Decision{.failures = {"first", "second"}});
  EXPECT_THAT(xml, HasSubstr(R"(name="report 2"><failure message="second">second</failure>)"));
}

TEST(Gate, JunitCountsEachKind) {
  const std::string xml = to_junit(
      against_baseline(source_of({noisy_case(), failed_case("<n>", Status::wrong), timed_case("o")})));
  EXPECT_THAT(xml, HasSubstr(R"(tests="4" failures="2" errors="1" skipped="0")"));
  EXPECT_THAT(xml, HasSubstr(R"(name="&lt;n&gt;/small/cpu/fp32/fused"><failure)"));
}

}  // namespace
}  // namespace fusebench::test
