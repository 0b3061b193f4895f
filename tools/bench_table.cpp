// Prints reports as tables. See docs/tables.md.
#include <algorithm>

#include "reports/tables/action.h"
#include "reports/tables/comparison.h"
#include "reports/tables/overview.h"
#include "reports/tables/page.h"
#include "tools/command_line.h"

namespace fusebench::tables {
namespace {

constexpr const char* kAction = "github-action-benchmark";

struct Flags {
  std::string format = "text";
  std::string metric = "speedup";
  std::vector<double> fast_p{0, 1, 2};
  std::vector<std::string> reports;
};

std::string for_the_action(const std::vector<CaseResult>& cases, const Flags& flags) {
  if (const auto count = std::ssize(cases) - std::ranges::count_if(cases, has_a_figure); count > 0)
    std::cerr << "bench_table: left out, as failed, skipped, untimed or constant: " << count << " of "
              << cases.size() << " cases\n";
  return to_action_json(cases, flags.metric == "time" ? Metric::time : Metric::speedup);
}

std::string render(std::vector<Source> sources, const Flags& flags) {
  if (flags.format == "csv") return to_csv(sources);
  if (flags.format == "html") return to_page(std::move(sources), flags.fast_p);
  if (flags.format == kAction) return for_the_action(pooled_cases(std::move(sources)), flags);
  Document document = details(sources);
  document.push_back(candidates_summary(sources, flags.fast_p));
  document.push_back(side_by_side_section(pooled_cases(std::move(sources))));
  return flags.format == "markdown" ? to_markdown(document) : to_text(document);
}

int run(const Flags& flags) {
  std::vector<Source> sources = read_sources(flags.reports);
  std::string warned;
  int code = 0;
  for (const Source& source : sources) {
    for (const std::string& line : warnings(source)) warned += "bench_table: " + line + '\n';
    if (!source.missing.empty()) code = 1;
  }
  std::cout << render(std::move(sources), flags);
  std::cerr << warned;
  return code;
}

}  // namespace
}  // namespace fusebench::tables

int main(int argc, char** argv) {
  fusebench::tables::Flags flags;
  CLI::App app("Prints bench_all's reports as tables, or as a page with charts.", "bench_table");
  app.add_option("--format", flags.format, "The output's format")
      ->transform(
          CLI::IsMember({"text", "markdown", "csv", "html", fusebench::tables::kAction}, CLI::ignore_case))
      ->capture_default_str();
  app.add_option("--metric", flags.metric, "What github-action-benchmark is to follow")
      ->transform(CLI::IsMember({"speedup", "time"}, CLI::ignore_case))
      ->capture_default_str();
  app.add_option("--fast-p", flags.fast_p, "The speedups p at which to give fast_p")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check([](const std::string& p) {
        return CLI::NonNegativeNumber(p).empty() ? "" : "'" + p + "' is not a number of at least 0";
      })
      ->capture_default_str();
  app.add_option("reports", flags.reports, "Reports, or the shards of one")->required();
  app.footer("Exit code: 0 printed, 1 printed but a shard is missing, 2 bad call or unreadable report.");
  return fusebench::run_command(app, argc, argv, [&] { return run(flags); });
}
