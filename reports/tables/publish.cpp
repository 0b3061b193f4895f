#include "reports/tables/publish.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <set>
#include <stdexcept>

#include "reports/case_table.h"
#include "reports/files.h"
#include "reports/gate/error_rates.h"
#include "reports/grades.h"
#include "reports/json.h"
#include "reports/statistics.h"
#include "reports/tables/charts.h"
#include "reports/tables/overview.h"
#include "reports/text.h"

namespace fusebench::tables {
namespace {

namespace fs = std::filesystem;

const std::string kOurs = "fused";
const std::string kCompiler = "torch.compile";
const std::string kTf32Report = "tf32.json";
const std::string kNothing = "Not measured yet.\n";

std::vector<Source> read_folder(const fs::path& folder) {
  std::set<std::string> paths;
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, absent)) {
    if (entry.path().extension() == ".json") paths.insert(entry.path());
  }
  std::vector<Source> sources = read_sources({paths.begin(), paths.end()});
  for (Source& source : sources) source.name = fs::path(source.name).filename();
  return sources;
}

// Our own cases in the report of that name.
Report our_cases(const std::vector<Source>& sources, std::string_view name) {
  const auto found = std::ranges::find(sources, name, &Source::name);
  Report report = found == sources.end() ? Report{} : found->report;
  std::erase_if(report.cases, [](const CaseResult& result) { return result.candidate != kOurs; });
  return report;
}

const CaseResult* compiled_twin(const std::vector<Source>& sources, const CaseResult& ours) {
  for (const Source& source : sources) {
    for (const CaseResult& result : source.report.cases) {
      if (result.candidate == kCompiler && problem_of(result) == problem_of(ours)) return &result;
    }
  }
  return nullptr;
}

std::optional<double> speedup_over_compiler(const std::vector<Source>& sources, const CaseResult& ours) {
  const CaseResult* compiled = compiled_twin(sources, ours);
  if (compiled == nullptr || !compiled->candidate_ms || !ours.candidate_ms) return {};
  return *compiled->candidate_ms / *ours.candidate_ms;
}

std::optional<double> speedup_over_eager(const CaseResult& ours) {
  return ours.speedup ? std::optional(ours.speedup->value) : std::nullopt;
}

// With TF32 allowed on both sides.
std::optional<double> speedup_at_tf32(const Report& tf32, const CaseResult& ours) {
  if (ours.precision == "tf32") return speedup_over_eager(ours);
  const auto twin = std::ranges::find(tf32.cases, ours.model, &CaseResult::model);
  return twin == tf32.cases.end() ? std::nullopt : speedup_over_eager(*twin);
}

std::string time_or_status(const CaseResult& result) {
  return result.candidate_ms ? format_ms(*result.candidate_ms) : std::string(to_string(result.status));
}

Section versus_section(const std::vector<Source>& sources, const Report& ours) {
  Section section;
  section.table.columns = {{"Model"},
                           {"Precision"},
                           {"Eager, ms", Align::right},
                           {"torch.compile, ms", Align::right},
                           {"Ours, ms", Align::right},
                           {"Speedup over eager (95% interval)", Align::right},
                           {"Error, ours / eager", Align::right},
                           {"Grade"}};
  for (const CaseResult& c : ours.cases) {
    const CaseResult* compiled = compiled_twin(sources, c);
    section.table.rows.push_back(
        {{c.model, c.precision, c.reference_ms ? format_ms(*c.reference_ms) : "",
          compiled != nullptr ? time_or_status(*compiled) : "", time_or_status(c),
          c.speedup ? fmt::format("{} ({}){}", format_speedup(c.speedup->value), format_interval(*c.speedup),
                                  constant_mark(c))
                    : "",
          c.error ? format_error(c.error->candidate) + " / " + format_error(c.error->reference) : "",
          describe_grade(c)}});
  }
  add_constant_legend(ours.cases, section);
  return section;
}

std::string headline(const std::vector<Source>& sources, const Report& ours) {
  if (ours.cases.empty()) return kNothing;
  Section section = versus_section(sources, ours);
  const size_t runs = ours.cases.front().runs.size();
  section.lines.push_back(fmt::format("{}. Intervals span {}.", describe(ours.environment),
                                      runs > 1 ? fmt::format("{} runs", runs) : "one run's samples"));
  return to_markdown({section});
}

std::string headline_chart(const std::vector<Source>& sources, const Report& ours) {
  std::vector<CaseResult> bars;
  for (const CaseResult& result : ours.cases) {
    bars.push_back(result);
    if (const CaseResult* compiled = compiled_twin(sources, result)) bars.push_back(*compiled);
  }
  return speedup_chart(bars,
                       [](const CaseResult& c) { return c.candidate == kOurs ? c.model : std::string(); });
}

std::string family_of(const CaseResult& result) {
  if (result.model.starts_with("linear_")) return "linear";
  if (result.model.starts_with("conv3d_")) return "3-D convolution";
  return result.model.starts_with("conv_") ? "convolution" : "pointwise";
}

// The geometric mean and the least. It says so where some cases have no figure.
std::string spread_of(const std::vector<const CaseResult*>& cases,
                      const std::function<std::optional<double>(const CaseResult&)>& speedup_of) {
  std::vector<double> speedups;
  for (const CaseResult* result : cases) {
    if (const auto speedup = speedup_of(*result)) speedups.push_back(*speedup);
  }
  if (speedups.empty()) return "";
  return fmt::format("{} ({}){}", format_speedup(geometric_mean(speedups)),
                     format_speedup(std::ranges::min(speedups)),
                     speedups.size() < cases.size() ? fmt::format(", of {}", speedups.size()) : "");
}

std::string families(const std::vector<Source>& sources, const Report& ours) {
  if (ours.cases.empty()) return kNothing;
  std::map<std::vector<std::string>, std::vector<const CaseResult*>> groups;
  for (const CaseResult& result : ours.cases)
    groups[{family_of(result), result.precision}].push_back(&result);
  const Report tf32 = our_cases(sources, kTf32Report);
  Section section{.table = {.columns = {{"Family"}, {"Precision"}}}};
  for (const char* title :
       {"Models", "Robust", "Over eager", "Over torch.compile", "Over eager, both at tf32"})
    section.table.columns.push_back({title, Align::right});
  for (const auto& [labels, cases] : groups) {
    section.table.rows.push_back(
        {{labels[0], labels[1], std::to_string(cases.size()), grade_count(cases, Grade::robust),
          spread_of(cases, speedup_over_eager),
          spread_of(cases, [&](const CaseResult& c) { return speedup_over_compiler(sources, c); }),
          spread_of(cases, [&](const CaseResult& c) { return speedup_at_tf32(tf32, c); })}});
  }
  section.lines.emplace_back("Each speedup is a geometric mean, with the least in brackets.");
  return to_markdown({section});
}

std::string results(const std::vector<Source>& sources, const Report& catalogue) {
  if (sources.empty()) return kNothing;
  Document document{versus_section(sources, catalogue)};
  document.front().title = "The catalogue";
  for (const Source& source : sources) {
    const Environment& machine = source.report.environment;
    Section heading{.title = source.name, .lines = warnings(source)};
    heading.lines.push_back(
        fmt::format("{}, {:.10}. Command: {}", describe(machine), machine.date, machine.command));
    // Remarks stay in the reports: there are several for each of a hundred cases.
    std::vector<CaseResult> cases = source.report.cases;
    // The compiler's times stand beside ours above.
    const Section table = std::ranges::count(cases, kCompiler, &CaseResult::candidate) == std::ssize(cases)
                              ? Section{}
                              : case_section(cases);
    for (CaseResult& result : cases)
      std::erase_if(result.notes, [](const Finding& note) { return !note.grade; });
    document.insert(document.end(), {heading, table, {.lines = findings_section(cases).lines}});
  }
  return to_markdown(document, 2);
}

std::string error_rates(const std::vector<Source>& recordings) {
  std::vector<std::string> blocks;
  for (const Source& source : recordings)
    blocks.push_back(to_markdown(gate::error_rates(source.name, source.report)));
  return blocks.empty() ? kNothing : join(blocks, "\n");
}

}  // namespace

std::string replace_region(const std::string& text, const std::string& name, const std::string& content) {
  const std::string opening = fmt::format("<!-- generated: {} -->", name);
  const size_t start = text.find(opening);
  const size_t end = text.find("<!-- end generated -->", start);
  if (end == std::string::npos)
    throw std::runtime_error("no region from " + opening + " to <!-- end generated -->");
  return text.substr(0, start) + opening + "\n\n" + content + "\n" + text.substr(end);
}

std::map<fs::path, std::string> published_pages(const fs::path& root) {
  const std::vector<Source> sources = read_folder(root / "reports/published");
  const Report shown = our_cases(sources, "headline.json");
  const Report catalogue = our_cases(sources, "catalogue.json");

  std::map<fs::path, std::string> pages;
  const auto fill = [&](const fs::path& page, const std::string& region, const std::string& content) {
    std::string& text = pages.try_emplace(page, read_file(page, kMaxReportBytes)).first->second;
    text = replace_region(text, region, content);
  };
  fill(root / "README.md", "headline", headline(sources, shown));
  fill(root / "docs/results.md", "families", families(sources, catalogue));
  fill(root / "docs/results.md", "results", results(sources, catalogue));
  fill(root / "docs/gate.md", "error-rates", error_rates(read_folder(root / "reports/recordings")));
  pages[root / "docs/speedup.svg"] = headline_chart(sources, shown);
  return pages;
}

}  // namespace fusebench::tables
