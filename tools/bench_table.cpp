// Prints reports as tables. See docs/tables.md.
#include "reports/tables/overview.h"
#include "reports/tables/page.h"
#include "tools/command_line.h"

namespace fusebench::tables {
namespace {

struct Flags {
  std::string format = "text";
  std::vector<double> fast_p{0, 1, 2};
  std::vector<std::string> reports;
};

std::string render(const std::vector<Source>& sources, const Flags& flags) {
  if (flags.format == "csv") return to_csv(sources);
  if (flags.format == "html") return to_page(sources, flags.fast_p);
  Document document = details(sources);
  for (Section& section : comparison(pooled_cases(sources), flags.fast_p))
    document.push_back(std::move(section));
  return flags.format == "markdown" ? to_markdown(document) : to_text(document);
}

int run(const Flags& flags) {
  const std::vector<Source> sources = read_sources(flags.reports);
  std::cout << render(sources, flags);
  int code = 0;
  for (const Source& source : sources) {
    for (const std::string& line : warnings(source)) std::cerr << "bench_table: " << line << '\n';
    if (!source.missing.empty()) code = 1;
  }
  return code;
}

}  // namespace
}  // namespace fusebench::tables

int main(int argc, char** argv) {
  fusebench::tables::Flags flags;
  CLI::App app("Prints bench_all's reports as tables, or as a page with charts.", "bench_table");
  app.add_option("--format", flags.format, "The output's format")
      ->transform(CLI::IsMember({"text", "markdown", "csv", "html"}, CLI::ignore_case))
      ->capture_default_str();
  app.add_option("--fast-p", flags.fast_p, "The speedups p at which to give fast_p")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(CLI::NonNegativeNumber)
      ->capture_default_str();
  app.add_option("reports", flags.reports, "Reports, or the shards of one")->required();
  app.footer("Exit code: 0 printed, 1 printed but a shard is missing, 2 bad call or unreadable report.");
  return fusebench::run_command(app, argc, argv, [&] { return run(flags); });
}
