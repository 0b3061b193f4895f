#include "reports/case_table.h"
#include "reports/files.h"
#include "reports/json.h"
#include "reports/tables/charts.h"
#include "reports/tables/overview.h"
#include "reports/tables/publish.h"
#include "reports/tables/svg.h"
#include "reports/text.h"
#include "tests/reports/samples.h"

namespace fusebench::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

CaseResult exact_case(const std::string& model, double speedup, const std::string& candidate = "fused",
                      const std::string& shape = "small") {
  CaseResult result = timed_case(model, {}, candidate, shape);
  result.runs = {{.reference_ms = {8, 8}, .candidate_ms = {8 / speedup, 8 / speedup}}};
  summarize(result);
  return result;
}

TEST(Tables, ARowHoldsTheFigures) {
  CaseResult result = exact_case("m", 2);
  result.notes = {{.check = "strides", .message = "channels-last"}};
  EXPECT_THAT(case_section({result}).table.rows[0].cells,
              ElementsAre("m/small/cpu/fp32/fused", "8.000", "4.000", "2.00x †", "2.000 to 2.000 ‡",
                          "2.5e-07", "1.6e-06", "125% (0.25 TFLOP/s)", "", "ok"));
}

TEST(Tables, ARateKeepsItsDigitsWhateverItsSize) {
  const auto cell = [](const std::string& bound, double rate) {
    CaseResult result = exact_case("m", 2);
    result.limit = {.share = 0.5, .bound = bound};
    result.achieved = {.gb_per_s = rate, .tflop_per_s = rate};
    return case_section({result}).table.rows[0].cells[7];
  };
  EXPECT_EQ(cell("memory", 0.217), "50% (0.217 GB/s)");
  EXPECT_EQ(cell("memory", 3045.2), "50% (3045 GB/s)");
  EXPECT_EQ(cell("compute", 1450), "50% (1450 TFLOP/s)");
}

TEST(Tables, AFailedCaseShowsItsFindingAndNoSpeedup) {
  CaseResult result = failed_case("m", Status::wrong, "off by one");
  result.findings[0].replay = "bench_all --seed=1";
  const std::string text = text_table(source_of({result}).report);
  EXPECT_THAT(text, HasSubstr("fused: wrong [accuracy] off by one\n    replay: bench_all --seed=1\n"));
  EXPECT_THAT(text, testing::Not(HasSubstr("speedup")));
}

TEST(Tables, FailedCasesCountAgainstFastPButNotInTheMean) {
  const std::vector cases{exact_case("a", 8), exact_case("b", 2), exact_case("c", 0.5),
                          failed_case("d", Status::wrong), failed_case("e", Status::skipped)};
  EXPECT_THAT(tables::comparison(cases, {0, 1, 3})[0].table.rows[0].cells,
              ElementsAre("fused", "3", "1", "1", "2.00x", "75%", "50%", "25%"));
}

TEST(Tables, CandidatesAndRepeatedIdsStandSideBySide) {
  const Section section = tables::side_by_side_section(tables::pooled_cases(
      {source_of({exact_case("m", 2), exact_case("m", 1, "epilogue"), exact_case("alone", 1)}, "old"),
       source_of({failed_case("m", Status::crashed)}, "new")}));
  EXPECT_EQ(section.table.columns[2].title, "fused (new)");
  ASSERT_EQ(section.table.rows.size(), 1);
  EXPECT_THAT(section.table.rows[0].cells,
              ElementsAre("m/small/cpu/fp32", "8.000 ms, 1.00x", "crashed", "4.000 ms, 2.00x"));
}

TEST(Tables, NamesStayText) {
  EXPECT_EQ(escape_markup("<a b=\"c\">&\x1b"), "&lt;a b=&quot;c&quot;&gt;&amp; ");
  EXPECT_EQ(escape_markdown("a_b|_c_ [d](e)\n<f>`"), "a_b\\|\\_c\\_ \\[d\\](e) &lt;f&gt;\\`");
  EXPECT_EQ(escape_csv(" =SUM(1,\"2\")"), "\"' =SUM(1,\"\"2\"\")\"");
  EXPECT_EQ(shell_quote("it's $x"), "'it'\\''s $x'");
}

TEST(Charts, EachSweptSizeGetsACurve) {
  const std::vector cases{exact_case("m", 1, "fused", "small+batch=1+k=8"),
                          exact_case("m", 2, "fused", "small+batch=4+k=8"), exact_case("m", 2)};
  EXPECT_THAT(tables::sweep_charts(cases, 9), ElementsAre(HasSubstr("Sweep: m/small+batch=*+k=8/cpu/fp32")));
}

TEST(Charts, TicksAreRoundNumbers) {
  EXPECT_THAT((tables::Axis{.low = 0, .high = 6.5}.ticks()), ElementsAre(0, 1, 2, 3, 4, 5, 6));
  EXPECT_THAT((tables::Axis{.low = 0.8, .high = 30, .logarithmic = true}.ticks()),
              ElementsAre(1, 2, 5, 10, 20));
}

TEST(Publish, FillsOnlyTheMarkedRegions) {
  const TemporaryFolder folder;
  const auto& root = folder.path();
  const auto region = [](const std::string& name) {
    return "<!-- generated: " + name + " -->old<!-- end generated -->";
  };
  create_directories(root / "docs");
  create_directories(root / "reports/published");
  replace_file(root / "README.md", "before" + region("headline") + "between" + region("families"));
  replace_file(root / "docs/results.md", region("families") + region("results"));
  replace_file(root / "docs/gate.md", region("error-rates"));
  const auto publish = [&](const std::string& name, std::vector<CaseResult> cases) {
    write_report(root / "reports/published" / name, source_of(std::move(cases)).report);
  };
  publish("founding.json", {exact_case("linear_a", 4)});
  publish("compiled.json", {exact_case("linear_a", 2, "torch.compile")});
  publish("catalogue.json", {exact_case("linear_a", 4), exact_case("linear_b", 1), exact_case("relu", 1)});

  auto pages = tables::published_pages(root);
  const std::string& readme = pages[root / "README.md"];
  EXPECT_THAT(
      readme,
      HasSubstr("| linear_a | fp32 | 8.000 | 4.000 | 2.000 | 4.00x (4.000 to 4.000) | 2.5e-07 / 1.6e-06 |"));
  EXPECT_THAT(readme, HasSubstr("| linear | 2 | 0 | 0 | 2.00x |"));
  EXPECT_THAT(readme, testing::AllOf(testing::StartsWith("before<!--"), HasSubstr("-->between<!--")));
  EXPECT_THAT(pages[root / "docs/results.md"], HasSubstr("## compiled.json"));
  EXPECT_THAT(pages[root / "docs/speedup.svg"], HasSubstr(">4.00x<"));
  EXPECT_ANY_THROW(tables::replace_region("no markers", "headline", ""));
}

}  // namespace
}  // namespace fusebench::test
