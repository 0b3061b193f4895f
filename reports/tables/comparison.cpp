#include "reports/tables/comparison.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "reports/case_table.h"
#include "reports/grades.h"
#include "reports/statistics.h"
#include "reports/tables/overview.h"

namespace fusebench::tables {
namespace {

// A folder of generated candidates would otherwise make a column of each.
constexpr size_t kMaxCandidateColumns = 8;

using Labels = std::vector<std::string>;
using Group = std::vector<const CaseResult*>;

// The geometric mean, then fast_p for each p.
std::vector<std::string> speed_cells(const Group& group, const std::vector<double>& fast_p) {
  std::vector<double> speedups;
  int64_t ok = 0;
  int64_t failed = 0;
  for (const CaseResult* result : group) {
    if (result->constant_output) continue;
    ok += result->status == Status::ok ? 1 : 0;
    failed += is_failure(result->status) ? 1 : 0;
    if (result->speedup) speedups.push_back(result->speedup->value);
  }
  std::vector<std::string> cells{speedups.empty() ? "" : format_speedup(geometric_mean(speedups))};
  // An untimed case is right, but neither faster nor slower.
  const auto judged = static_cast<double>(std::ssize(speedups) + failed);
  for (const double p : fast_p) {
    const auto fast = static_cast<double>(std::ranges::count_if(speedups, [p](double s) { return s > p; }));
    cells.push_back(judged == 0 || std::ssize(speedups) < ok ? ""
                                                             : fmt::format("{:.0f}%", 100 * fast / judged));
  }
  return cells;
}

Row summary_row(const Labels& labels, const Group& group, const std::vector<double>& fast_p) {
  const auto ok = std::ranges::count(group, Status::ok, &CaseResult::status);
  const auto failed = std::ranges::count_if(group, is_failure, &CaseResult::status);
  Row row{.cells = {std::to_string(ok), std::to_string(failed),
                    std::to_string(std::ssize(group) - ok - failed), grade_count(group, Grade::robust),
                    grade_count(group, Grade::correct)}};
  row.cells.insert(row.cells.begin(), labels.begin(), labels.end());
  for (std::string& cell : speed_cells(group, fast_p)) row.cells.push_back(std::move(cell));
  return row;
}

std::string candidate_cell(const CaseResult& result) {
  const std::string figures =
      result.speedup && result.candidate_ms
          ? fmt::format("{} ms, {}", format_ms(*result.candidate_ms), format_speedup(result.speedup->value))
          : std::string(to_string(result.status));
  return figures + constant_mark(result) + grade_suffix(result);
}

// Each file of a KernelBench run is a candidate for one problem, and its figures are of one sample of each.
std::string candidate_of(const CaseResult& result) {
  const std::string& name = result.candidate;
  const size_t problem = name.find("_problem_");
  const size_t sample = name.find("_sample_", problem);
  if (!name.starts_with("level_") || sample == std::string::npos) return name;
  return name.substr(0, problem) + "_problem_*" + name.substr(sample);
}

std::vector<std::string> commonest_candidates(const std::map<std::string, Group>& problems) {
  std::map<std::string, int64_t> counts;
  for (const auto& [problem, group] : problems) {
    for (const CaseResult* result : group) ++counts[candidate_of(*result)];
  }
  std::vector<std::string> names;
  names.reserve(counts.size());
  for (const auto& [name, count] : counts) names.push_back(name);
  std::ranges::stable_sort(names, std::greater{}, [&](const std::string& name) { return counts[name]; });
  return names;
}

// Its last label is for the report.
using Groups = std::map<Labels, Group>;

void add_groups(Groups& groups, Labels labels, const std::map<const Source*, Group>& by_source) {
  std::set<std::string_view> ids;
  bool repeats = false;
  for (const auto& [source, cases] : by_source) {
    for (const CaseResult* result : cases) repeats = repeats || !ids.insert(result->id).second;
  }
  labels.emplace_back();
  for (const auto& [source, cases] : by_source) {
    if (repeats) labels.back() = source->name;
    Group& group = groups[labels];
    group.insert(group.end(), cases.begin(), cases.end());
  }
}

}  // namespace

Section candidates_summary(const std::vector<Source>& sources, const std::vector<double>& fast_p) {
  std::map<Labels, std::map<const Source*, Group>> alike;
  int64_t constants = 0;
  for (const Source& source : sources) {
    for (const CaseResult& result : source.report.cases) {
      const Labels labels{device_name_of(result, source), result.precision, result.pass,
                          result.baseline.value_or(""), candidate_of(result)};
      alike[labels][&source].push_back(&result);
      constants += result.constant_output ? 1 : 0;
    }
  }
  Groups groups;
  for (const auto& [labels, by_source] : alike) add_groups(groups, labels, by_source);

  if (groups.empty()) return {};
  Section summary{.title = "Summary"};
  std::vector<Column>& columns = summary.table.columns;
  for (const char* title : {"device", "precision", "pass", "baseline", "candidate", "report"})
    columns.push_back({title});
  for (const char* title : {"ok", "failed", "skipped", "robust", "correct", "geometric mean"})
    columns.push_back({title, Align::right});
  for (const double p : fast_p) columns.push_back({fmt::format("fast_{:g}", p), Align::right});
  for (const auto& [labels, group] : groups) summary.table.rows.push_back(summary_row(labels, group, fast_p));
  if (constants > 0) summary.lines.push_back(left_out(constants) + " of the geometric mean and of fast_p.");
  summary.lines.emplace_back(
      "The geometric mean is of the speedups of the ok cases. fast_p is the share of the cases that ran "
      "which are right and more than p times faster.");
  const auto has_grades = [](const Source& source) {
    return std::ranges::any_of(source.report.cases, [](const CaseResult& c) { return c.grade.has_value(); });
  };
  if (std::ranges::any_of(sources, has_grades))
    summary.lines.emplace_back("Robust and correct count the cases of exactly that grade, ok or not.");
  return summary;
}

Section side_by_side_section(const std::vector<CaseResult>& cases) {
  std::map<std::string, Group> problems;
  for (const CaseResult& result : cases) problems[problem_of(result)].push_back(&result);
  std::erase_if(problems, [](const auto& entry) { return entry.second.size() < 2; });

  Section section{.title = "Candidates side by side", .table = {.columns = {{"problem"}}}};
  std::vector<std::string> names = commonest_candidates(problems);
  if (names.size() > kMaxCandidateColumns) {
    section.lines.push_back(
        fmt::format("The {} commonest of {} candidates.", kMaxCandidateColumns, names.size()));
    names.resize(kMaxCandidateColumns);
  }
  for (const std::string& name : names) section.table.columns.push_back({name, Align::right});
  for (const auto& [problem, group] : problems) {
    Row row{.cells = {problem}};
    row.cells.resize(1 + names.size());
    for (const CaseResult* result : group) {
      const auto column = std::ranges::find(names, candidate_of(*result));
      if (column != names.end()) row.cells[1 + (column - names.begin())] = candidate_cell(*result);
    }
    section.table.rows.push_back(std::move(row));
  }
  const auto has_mark = [](const auto& entry) {
    return std::ranges::any_of(entry.second, &CaseResult::constant_output);
  };
  if (std::ranges::any_of(problems, has_mark)) add_constant_legend(cases, section);
  return section;
}

}  // namespace fusebench::tables
