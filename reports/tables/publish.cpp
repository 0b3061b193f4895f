#include "reports/tables/publish.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <stdexcept>

#include "reports/case_table.h"
#include "reports/files.h"
#include "reports/gate/error_rates.h"
#include "reports/grades.h"
#include "reports/json.h"
#include "reports/tables/charts.h"
#include "reports/tables/comparison.h"
#include "reports/tables/overview.h"
#include "reports/text.h"

namespace fusebench::tables {
namespace {

namespace fs = std::filesystem;

const std::string kOurs = "fused";
const std::string kCompiler = "torch.compile";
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

std::string families(const Report& ours) {
  if (ours.cases.empty()) return kNothing;
  const auto labels_of = [](const CaseResult& result, const Source&) {
    return std::vector{family_of(result), result.precision};
  };
  Section section = summary_section({{.report = ours}}, {1, 2}, {{"family", "precision"}, labels_of});
  const auto last = section.table.columns.end();
  last[-2].title = "faster";
  last[-1].title = "over twice as fast";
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
    Section table = case_section(cases);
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
  fill(root / "docs/results.md", "families", families(catalogue));
  fill(root / "docs/results.md", "results", results(sources, catalogue));
  fill(root / "docs/gate.md", "error-rates", error_rates(read_folder(root / "reports/recordings")));
  pages[root / "docs/speedup.svg"] = headline_chart(sources, shown);
  return pages;
}

}  // namespace fusebench::tables
