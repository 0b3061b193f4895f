// bench_all: flags, then the list of cases, then a worker for each run, then rows, report, table and exit
// code.
#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <stdexcept>

#include "bench/driver/case_runs.h"
#include "bench/driver/launcher.h"
#include "bench/driver/rows.h"
#include "bench/driver/selection.h"
#include "bench/driver/serve.h"
#include "bench/driver/stamp.h"
#include "bench/driver/workers.h"
#include "reports/case_table.h"
#include "reports/json.h"
#include "reports/text.h"

namespace fusebench::driver {
namespace {

namespace fs = std::filesystem;

// By what a file is, since the folder may hold only a link to it.
bool holds_as_a_candidate(const fs::path& folder, const fs::path& file) {
  return std::any_of(fs::directory_iterator(folder), {}, [&](const fs::path& entry) {
    std::error_code is_absent;
    return strcasecmp(entry.extension().c_str(), ".py") == 0 && fs::equivalent(entry, file, is_absent);
  });
}

void check_outputs(const Options& options) {
  std::vector<std::string> others = options.plugins;
  others.insert(others.end(), options.candidates.begin(), options.candidates.end());
  others.insert(others.end(), {options.problem, options.baseline});
  for (const std::string& output : {options.rows_file, options.report}) {
    if (output.empty() || fs::is_character_file(output)) continue;
    const fs::path target = fs::weakly_canonical(fs::absolute(output));
    for (const std::string& other : others) {
      if (fs::is_directory(other) && holds_as_a_candidate(other, target))
        throw std::invalid_argument(output + " is a candidate in " + other +
                                    ", and writing it would destroy that");
      if (!other.empty() && fs::weakly_canonical(fs::absolute(other)) == target) {
        throw std::invalid_argument(output + " is named twice, and writing it would destroy the other");
      }
    }
    others.push_back(output);
  }
  if (!options.rows_file.empty() && !std::ofstream(options.rows_file, std::ios::app)) {
    throw std::invalid_argument("--benchmark_out: cannot write " + options.rows_file + ": " +
                                std::strerror(errno));
  }
}

// A disk that fills up halfway must not cost the rest of the results, which the table still shows.
bool save(const Report& report, const std::string& path) {
  try {
    write_report(path, report);
    return true;
  } catch (const std::exception& error) {
    std::cerr << "bench_all: " << error.what() << '\n';
    return false;
  }
}

int exit_code(const std::vector<CaseResult>& results) {
  if (std::ranges::any_of(results, is_failure, &CaseResult::status)) return kExitFailed;
  if (results.empty() || std::ranges::count(results, Status::ok, &CaseResult::status) > 0) return kExitOk;
  std::cerr << "bench_all: nothing could run: every case was skipped\n";
  return kExitBadCall;
}

int measure(const std::vector<CaseSpec>& cases, Report& report, Workers& workers, const Options& options) {
  report.complete = cases.empty();
  write_report(options.report, report);
  if (cases.empty()) {
    std::cerr << "bench_all: this shard has no case: there are more shards than cases\n";
    return kExitOk;
  }
  bool saved = true;
  const auto start = std::chrono::steady_clock::now();
  run_rows(cases, options, [&](const CaseSpec& spec) {
    const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - start;
    const std::string label = progress_label(report.cases.size(), cases.size(), spent.count());
    CaseResult result = interruption() == 0 ? run_case(workers, spec, options, label) : CaseResult{};
    if (interruption() != 0) return CaseResult{.status = Status::skipped};
    report.cases.push_back(result);
    report.complete = report.cases.size() == cases.size();
    saved = save(report, options.report);
    return result;
  });
  // JSON and CSV keep standard output to themselves.
  (options.display_format == "console" ? std::cout : std::cerr) << '\n' << text_table(report) << std::flush;
  if (!saved) return kExitBadCall;
  std::cerr << "bench_all: wrote " << options.report << (report.complete ? "" : ", which is incomplete")
            << '\n';
  return exit_code(report.cases);
}

int run(const std::vector<std::string>& arguments) {
  const auto options = parse_options(arguments);
  if (!options) return kExitOk;
  if (!options->case_id.empty() || options->later_run || options->channel >= 0) {
    throw std::invalid_argument(
        "--case, --later-run and --channel are a worker's flags; use --benchmark_filter");
  }
  if (options->serve) return serve();
  const Filter filter(options->filter);
  start_google_benchmark(*options);
  catch_interruptions();

  Session session;
  Workers workers(arguments, *options, session);
  const Listing listing = workers.list();
  Report report{.environment = listing.environment};
  describe_call(report.environment, arguments, *options);
  std::vector<CaseSpec> cases = filter.apply(listing.cases);
  if (const auto& shard = options->shard) {
    report.shard = {.index = shard->index, .count = shard->count, .total_cases = std::ssize(cases)};
    cases = take_shard(cases, *shard);
  }
  if (options->list_only) {
    for (const CaseSpec& spec : cases) std::cout << spec.id() << '\n';
    return kExitOk;
  }
  check_outputs(*options);
  return measure(cases, report, workers, *options);
}

}  // namespace
}  // namespace fusebench::driver

int main(int argc, char** argv) {
  using fusebench::driver::interruption;
  int code = fusebench::kExitBadCall;
  try {
    code = fusebench::driver::run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    if (interruption() == 0) std::cerr << "bench_all: " << error.what() << '\n';
  }
  if (!std::cout.flush() && interruption() == 0) {
    std::cerr << "bench_all: cannot write to standard output\n";
    code = fusebench::kExitBadCall;
  }
  // Dying of the signal, rather than exiting, lets a shell loop around us stop too.
  if (interruption() != 0) {
    std::cout.flush();
    std::signal(interruption(), SIG_DFL);
    std::raise(interruption());
  }
  return code;
}
