// Fails a build whose kernels became wrong or slower. See docs/gate.md.
#include <algorithm>

#include "reports/gate/output.h"
#include "reports/json.h"
#include "tools/builds.h"
#include "tools/command_line.h"

namespace fusebench::gate {
namespace {

struct Flags {
  std::string base;
  std::string head;
  std::vector<std::string> bench_flags;
  std::vector<std::string> reports;
  std::vector<std::string> floors;
  std::string threshold;
  bool allow_different_hardware = false;
  int64_t max_rounds = kDefaultMaxRounds;
  std::string markdown;
  std::string junit;
  std::string save;
};

void declare(CLI::App& app, Flags& flags) {
  auto* reports =
      app.add_option("reports", flags.reports, "BASELINE.json REPORT.json; either may be its shards");
  auto* base = app.add_option("--base", flags.base, "The old build's bench_all")->excludes(reports);
  auto* head = app.add_option("--head", flags.head, "The new build's bench_all")->needs(base);
  base->needs(head);
  app.add_option("--min-speedup", flags.floors, "REGEX=X: a floor for the cases whose id matches; repeatable")
      ->allow_extra_args(false);
  app.add_option("--threshold", flags.threshold,
                 "The slowdown that fails [GPU 1.5%, CPU 5%; against a stored report 5% and 10%]");
  app.add_flag("--allow-different-hardware", flags.allow_different_hardware, "Compare across devices");
  app.add_option("--max-rounds", flags.max_rounds, "Rounds before a case is inconclusive")
      ->check(CLI::Range(kMinRounds, int64_t{1000}))
      ->capture_default_str()
      ->needs(base);
  app.add_option("--markdown", flags.markdown, "Also write the table to this file as Markdown");
  app.add_option("--junit", flags.junit, "Also write it to this file as JUnit XML");
  app.add_option("--save", flags.save, "Keep the runs in this folder, as base.json and head.json")
      ->needs(base);
  app.footer(
      "Flags after -- go to both bench_all programs.\n"
      "Exit code: 0 pass, 1 regression or failed case, 2 cannot compare, 3 inconclusive.");
}

Decision gate_builds(const Flags& flags, const Options& options) {
  const Builds builds(flags.base, flags.head, flags.bench_flags);
  const std::filesystem::path folder = flags.save;
  if (!folder.empty()) create_directories(folder);
  const Alternation result =
      alternate([&](const Request& request) { return builds.measure(request); }, options, flags.max_rounds);
  if (!folder.empty()) {
    write_report(folder / "base.json", result.base.report);
    write_report(folder / "head.json", result.head.report);
  }
  return result.decision;
}

Decision gate_reports(const Flags& flags, const Options& options) {
  if (!flags.bench_flags.empty()) throw std::runtime_error("flags after -- need --base and --head");
  const std::vector<Source> sources = read_sources(flags.reports);
  if (sources.size() == 2) return decide(&sources.front(), sources.back(), options);
  if (sources.size() == 1 && !options.floors.empty()) return decide(nullptr, sources.front(), options);
  throw std::runtime_error(
      "give --base and --head, a baseline and a report, or --min-speedup and a report; got " +
      std::to_string(sources.size()) + " reports, counting the shards of one as one (see --help)");
}

bool is_a_report(const std::filesystem::path& file) {
  if (!is_regular_file(file)) return false;
  try {
    read_report(file);
    return true;
  } catch (const std::runtime_error&) {
    return false;
  }
}

// Finds an unwritable file before any measuring, and leaves no earlier verdict in place.
void check_outputs(const Flags& flags) {
  for (const std::string& output : {flags.markdown, flags.junit}) {
    if (output.empty()) continue;
    const auto is_the_output = [&](const std::string& report) {
      std::error_code absent;
      return std::filesystem::equivalent(output, report, absent);
    };
    // A flag whose file was forgotten takes the next word.
    if (output.starts_with("--")) throw std::runtime_error("a file must come before " + output);
    if (std::ranges::any_of(flags.reports, is_the_output) || is_a_report(output))
      throw std::runtime_error(output + " is a report, and would be overwritten");
  }
  for (const std::string& output : {flags.markdown, flags.junit}) {
    if (!output.empty()) replace_file(output, "");
  }
}

void write_outputs(const Flags& flags, const Decision& decision) {
  if (!flags.markdown.empty()) replace_file(flags.markdown, to_markdown(to_document(decision)));
  if (!flags.junit.empty()) replace_file(flags.junit, to_junit(decision));
}

int run(const Flags& flags) {
  Options options{.allow_different_hardware = flags.allow_different_hardware};
  if (!flags.threshold.empty()) options.threshold = parse_threshold(flags.threshold);
  for (const std::string& floor : flags.floors) options.floors.push_back(parse_floor(floor));
  check_outputs(flags);
  try {
    const Decision decision = flags.base.empty() ? gate_reports(flags, options) : gate_builds(flags, options);
    std::cout << to_text(to_document(decision));
    write_outputs(flags, decision);
    return static_cast<int>(decision.outcome());
  } catch (const std::runtime_error& error) {
    write_outputs(flags,
                  {.cases = {{.id = "all", .verdict = Verdict::incomparable, .reason = error.what()}}});
    throw;
  }
}

}  // namespace
}  // namespace fusebench::gate

int main(int argc, char** argv) {
  char** const end = argv + argc;
  char** const dashes = std::find(argv, end, std::string_view("--"));
  fusebench::gate::Flags flags{.bench_flags = {std::min(dashes + 1, end), end}};
  CLI::App app("Fails when a case became wrong or slower.", "bench_gate");
  declare(app, flags);
  return fusebench::run_command(app, static_cast<int>(dashes - argv), argv, [&] { return run(flags); });
}
