#include "reports/case_table.h"
#include "reports/files.h"
#include "reports/json.h"
#include "reports/tables/charts.h"
#include "reports/tables/comparison.h"
#include "reports/tables/overview.h"
#include "reports/tables/page.h"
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
                          "2.5e-07", "1.6e-06", "125% (0.25 TFLOP/s)", "", "ok", ""));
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
  EXPECT_THAT(tables::candidates_summary({source_of(cases)}, {0, 1, 3}).table.rows[0].cells,
              ElementsAre("Test CPU", "fp32", "forward", "", "fused", "", "3", "1", "1", "", "", "2.00x",
                          "75%", "50%", "25%"));
}

// Each row's labels, count of ok cases and mean.
std::vector<std::string> summary_of(const std::vector<Source>& sources) {
  std::vector<std::string> rows;
  for (Row& row : tables::candidates_summary(sources, {}).table.rows) {
    row.cells.erase(row.cells.begin() + 7, row.cells.end() - 1);
    std::erase(row.cells, "");
    rows.push_back(join(row.cells, " "));
  }
  return rows;
}

TEST(Tables, ASummaryRowHoldsOnlyCasesThatAreAlike) {
  std::vector cases{exact_case("a", 2), exact_case("b", 8), exact_case("c", 3),
                    exact_case("d", 5), exact_case("e", 6), exact_case("a", 7, "other")};
  cases[2].precision = "bf16";
  cases[3].pass = "backward";
  cases[4].baseline = "torch.compile";
  Source elsewhere = source_of({exact_case("a", 9)});
  elsewhere.report.environment.device_name = "Xeon";
  EXPECT_THAT(
      summary_of({source_of(cases), elsewhere}),
      ElementsAre("Test CPU bf16 forward fused 1 3.00x", "Test CPU fp32 backward fused 1 5.00x",
                  "Test CPU fp32 forward fused 2 4.00x", "Test CPU fp32 forward other 1 7.00x",
                  "Test CPU fp32 forward torch.compile fused 1 6.00x", "Xeon fp32 forward fused 1 9.00x"));
}

TEST(Tables, ASummaryCountsNoCaseTwice) {
  const Source old = source_of({exact_case("a", 2), exact_case("b", 8)}, "old");
  EXPECT_THAT(
      summary_of({old, source_of({exact_case("a", 3)}, "new")}),
      ElementsAre("Test CPU fp32 forward fused new 1 3.00x", "Test CPU fp32 forward fused old 2 4.00x"));
  EXPECT_THAT(summary_of({old, source_of({exact_case("c", 4)}, "more")}),
              ElementsAre("Test CPU fp32 forward fused 3 4.00x"));
}

TEST(Tables, AKernelBenchRunHasARowForEachLevelAndSample) {
  EXPECT_THAT(summary_of({source_of({exact_case("a", 2, "level_1_problem_7_sample_0_kernel"),
                                     exact_case("b", 8, "level_1_problem_12_sample_0_kernel")})}),
              ElementsAre("Test CPU fp32 forward level_1_problem_*_sample_0_kernel 2 4.00x"));
}

TEST(Tables, AKernelBenchRunHasAColumnForEachLevelAndSample) {
  const Section section =
      tables::side_by_side_section({exact_case("a", 2, "level_1_problem_7_sample_0_kernel"),
                                    exact_case("a", 1, "level_1_problem_7_sample_1_kernel"),
                                    exact_case("b", 1, "level_1_problem_12_sample_0_kernel"),
                                    exact_case("b", 2, "level_1_problem_12_sample_1_kernel")});
  ASSERT_EQ(section.table.rows.size(), 2);
  EXPECT_THAT(section.table.rows[1].cells,
              ElementsAre("b/small/cpu/fp32", "8.000 ms, 1.00x", "4.000 ms, 2.00x"));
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

TEST(Tables, AGradeStandsBesideItsStatus) {
  const std::string text =
      text_table(source_of({graded_case("a", Grade::robust), graded_case("b", Grade::correct),
                            not_robust_enough("c"), graded_case("d", Grade::wrong), timed_case("e")})
                     .report);
  for (const char* part : {"ok       robust\n", "ok       correct, not robust [nonfinite]\n",
                           "wrong    correct, not robust [nonfinite]\n", "wrong    wrong\n",
                           "2 correct, 1 wrong, 1 not graded", "only because robust was required"}) {
    EXPECT_THAT(text, HasSubstr(part));
  }
  EXPECT_THAT(text_table(source_of({timed_case("e")}).report), testing::Not(HasSubstr("rade")));
}

TEST(Tables, ANoteWithAGradeReadsAsAFailure) {
  EXPECT_THAT(findings_section({graded_case("m", Grade::correct)}).lines,
              ElementsAre("m/small/cpu/fp32/fused: not robust [nonfinite] drops a NaN",
                          "m/small/cpu/fp32/fused: note [timed] a remark"));
}

TEST(Tables, SummariesCountGradesAndLeaveOutConstantOutputs) {
  const std::vector cases{graded_case("a", Grade::robust, {.noise = 0}), not_robust_enough("b"),
                          with_constant_output(graded_case("c", Grade::correct, {.candidate_ms = 0.01})),
                          with_constant_output(graded_case("d", Grade::wrong))};
  const Section summary = tables::candidates_summary({source_of(cases)}, {1});
  EXPECT_THAT(summary.table.rows[0].cells, ElementsAre("Test CPU", "fp32", "forward", "", "fused", "", "2",
                                                       "2", "0", "1", "2", "2.00x", "50%"));
  EXPECT_THAT(summary.lines[0], HasSubstr("2 cases with a constant output are left out"));
  const Section rows = case_section(cases);
  EXPECT_THAT(rows.table.rows[2].cells[3], testing::EndsWith("x §"));
  EXPECT_EQ(rows.table.rows[3].cells[9], "wrong §");
  EXPECT_THAT(rows.lines, testing::Contains(testing::StartsWith("§ ")));
}

TEST(Tables, CandidatesSideBySideShowTheirGrades) {
  CaseResult constant = with_constant_output(exact_case("m", 2, "epilogue"));
  constant.grade = Grade::robust;
  const Section section = tables::side_by_side_section({constant, not_robust_enough("m")});
  EXPECT_THAT(section.table.rows[0].cells,
              ElementsAre("m/small/cpu/fp32", "4.000 ms, 2.00x § (graded robust)", "wrong (graded correct)"));
  EXPECT_THAT(section.lines, ElementsAre(testing::StartsWith("§ ")));
}

TEST(Tables, CsvEndsWithTheGradeAndTheDtype) {
  const std::string csv =
      tables::to_csv({source_of({with_constant_output(graded_case("m", Grade::correct)), timed_case("n")})});
  for (const char* part : {",commit,report,grade,dtype,constant_output\n",
                           ",timed: a remark | nonfinite: not robust: drops a NaN,",
                           ",report.json,correct,float32,true\n", ",report.json,,,false\n"}) {
    EXPECT_THAT(csv, HasSubstr(part));
  }
}

TEST(Charts, ShowGradesAndLeaveOutConstantOutputs) {
  const std::vector constants{with_constant_output(exact_case("m", 50, "fused", "small+batch=1")),
                              with_constant_output(exact_case("m", 60, "fused", "small+batch=4"))};
  EXPECT_THAT(tables::sweep_charts(constants, 9), testing::IsEmpty());
  EXPECT_THAT(tables::roofline_charts(constants), testing::IsEmpty());
  const std::string page =
      tables::to_page({source_of({constants[0], graded_case("n", Grade::correct)})}, {1});
  for (const char* part : {">fused: constant output<", "x (graded correct)<",
                           "<p>1 case with a constant output is left out.</p>"}) {
    EXPECT_THAT(page, HasSubstr(part));
  }
}

TEST(Charts, EachDtypeOfAPrecisionHasItsOwnRoof) {
  std::vector cases{timed_case("a"), timed_case("b")};
  for (CaseResult& result : cases) result.precision = "default";
  cases[0].dtype = "bfloat16";
  cases[1].dtype = "float32";
  EXPECT_THAT(tables::roofline_charts(cases),
              ElementsAre(HasSubstr("cpu, default, bfloat16"), HasSubstr("cpu, default, float32")));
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

TEST(Charts, FloatsAndSizesThatMoveTogetherGetACurveAndShapesNone) {
  const auto charts_of = [](const std::string& first, const std::string& second) {
    return tables::sweep_charts(
        std::vector{exact_case("m", 1, "fused", first), exact_case("m", 2, "fused", second)}, 9);
  };
  EXPECT_THAT(charts_of("s+eps=1e-05", "s+eps=0.1"), ElementsAre(HasSubstr("m/s+eps=*/cpu")));
  EXPECT_THAT(charts_of("s+k=1+n=2", "s+k=3+n=4"), ElementsAre(HasSubstr("m/s+k=*+n=*/cpu")));
  EXPECT_THAT(charts_of("s+shape=2x8", "s+shape=4x8"), testing::IsEmpty());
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
  replace_file(root / "README.md", "before" + region("headline") + "after");
  replace_file(root / "docs/results.md", region("families") + region("results"));
  replace_file(root / "docs/gate.md", region("error-rates"));
  const auto publish = [&](const std::string& name, std::vector<CaseResult> cases) {
    write_report(root / "reports/published" / name, source_of(std::move(cases)).report);
  };
  publish("headline.json", {exact_case("linear_a", 4)});
  publish("compiled.json", {exact_case("linear_a", 2, "torch.compile")});
  publish("catalogue.json", {exact_case("linear_a", 4), exact_case("linear_b", 1), exact_case("relu", 1)});
  publish("tf32.json", {exact_case("linear_a", 6), exact_case("linear_b", 1.5)});
  publish("graded.json", {graded_case("m", Grade::correct)});

  auto pages = tables::published_pages(root);
  const std::string& readme = pages[root / "README.md"];
  EXPECT_THAT(
      readme,
      HasSubstr("| linear_a | fp32 | 8.000 | 4.000 | 2.000 | 4.00x (4.000 to 4.000) | 2.5e-07 / 1.6e-06 |"));
  EXPECT_THAT(pages[root / "docs/results.md"],
              HasSubstr("| linear | fp32 | 2 | 2.00x (1.00x) | 2.00x (2.00x), of 1 | 3.00x (1.50x) |"));
  EXPECT_THAT(readme, testing::AllOf(testing::StartsWith("before<!--"), testing::EndsWith("-->after")));
  EXPECT_THAT(pages[root / "docs/results.md"], HasSubstr("## compiled.json"));
  EXPECT_THAT(pages[root / "docs/results.md"],
              testing::AllOf(HasSubstr("drops a NaN"), testing::Not(HasSubstr("a remark"))));
  EXPECT_THAT(pages[root / "docs/speedup.svg"], HasSubstr(">4.00x<"));
  EXPECT_ANY_THROW(tables::replace_region("no markers", "headline", ""));
}

}  // namespace
}  // namespace fusebench::test
