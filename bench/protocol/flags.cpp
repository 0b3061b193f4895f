#include "bench/protocol/flags.h"

#include <strings.h>

#include <algorithm>
#include <filesystem>
#include <stdexcept>

#include "bench/check/table.h"
#include "bench/protocol/flag_values.h"

namespace fusebench {
namespace {

using Words = std::vector<std::string>;
using Reader = decltype(Flag::read);

Reader toggle(bool Options::*member) {
  return [=](const Given& given, Options& options) { options.*member = given.values.back() == "true"; };
}

Reader text(std::string Options::*member) {
  return [=](const Given& given, Options& options) { options.*member = given.values.back(); };
}

Reader texts(Words Options::*member) {
  return [=](const Given& given, Options& options) { options.*member = given.values; };
}

Reader choices(Words Options::*member, const Words& allowed) {
  return [=](const Given& given, Options& options) {
    options.*member = parse_choices(given.flag, given.values, allowed);
  };
}

Reader choice(std::string Options::*member, const Words& allowed) {
  return [=](const Given& given, Options& options) {
    options.*member = parse_choices(given.flag, {given.values.back()}, allowed).back();
  };
}

Reader integer(int64_t Options::*member, int64_t least, int64_t most = INT64_MAX) {
  return [=](const Given& given, Options& options) {
    options.*member = parse_integer(given.flag, given.values.back(), least, most);
  };
}

Reader deadline(double Options::*member) {
  return [=](const Given& given, Options& options) {
    options.*member = parse_deadline(given.flag, given.values.back());
  };
}

Reader of_files(const Reader& read) {
  return [=](const Given& given, Options& options) {
    for (const std::string& path : given.values) {
      if (std::filesystem::is_directory(path))
        throw std::invalid_argument(given.flag + ": " + path + " is a folder");
      if (!std::filesystem::exists(path))
        throw std::invalid_argument(given.flag + ": " + path + " does not exist");
    }
    read(given, options);
  };
}

// Names to leave out alone, as in "-layout", are taken from all.
void read_checks(const Given& given, Options& options) {
  Words chosen;
  Words left_out;
  for (const std::string& word : parse_choices(given.flag, given.values, {})) {
    const bool is_left_out = word.starts_with('-');
    Words allowed = all_checks();
    if (!is_left_out) allowed.insert(allowed.end(), {"all", "none"});
    if (word == "-") throw std::invalid_argument("--checks: - needs the name of a check");
    (is_left_out ? left_out : chosen)
        .push_back(parse_choices(given.flag, {word.substr(is_left_out ? 1 : 0)}, allowed).front());
  }
  if (std::ranges::count(chosen, "none") > 0) {
    if (chosen.size() + left_out.size() > 1)
      throw std::invalid_argument("--checks: none cannot be combined with a check");
    return options.checks.clear();
  }
  if (std::ranges::count(left_out, "output") > 0)
    throw std::invalid_argument("--checks: output always runs; use none to check nothing");
  if (!chosen.empty() && std::ranges::count(chosen, "all") == 0) options.checks = chosen;
  std::erase_if(options.checks,
                [&](const std::string& name) { return std::ranges::count(left_out, name) > 0; });
  if (options.checks.empty()) throw std::invalid_argument("--checks leaves out every check that it names");
}

void read_requirement(const Given& given, Options& options) {
  const Words grades = parse_choices(given.flag, {given.values.back()}, {"robust", "correct"});
  if (grades.size() > 1) throw std::invalid_argument("--require takes one grade: robust or correct");
  options.require = grades.front() == "robust" ? Grade::robust : Grade::correct;
}

void read_baseline(const Given& given, Options& options) {
  const std::string& value = given.values.back();
  options.baseline = strcasecmp(value.c_str(), "eager") == 0 ? "" : value;
}

void read_interval(const Given& given, Options& options) {
  std::string percent = given.values.back();
  std::erase(percent, '%');
  options.budget.interval = static_cast<double>(parse_integer(given.flag, percent, 1, 100)) / 100;
}

void read_min_time(const Given& given, Options& options) {
  const std::string& value = given.values.back();
  if (value.ends_with('x')) {
    options.budget.pairs = parse_integer(given.flag, value.substr(0, value.size() - 1), 1);
  } else {
    options.budget.seconds = parse_seconds(given.flag, value);
  }
}

std::vector<Flag> case_flags() {
  return {
      {"--device", "cuda,cpu", "Default: cuda if usable, else cpu",
       choices(&Options::devices, {"cuda", "cpu"})},
      {"--shapes", "documented,small,ragged",
       "Or a layer such as bert, or layers for all of them. Default: documented on CUDA, else small",
       choices(&Options::shapes, {})},
      {"--set", "NAME=V[,V...]",
       "Override or sweep a named value: 64, 0.5 or 8x16. A:B=1:2,3:4 moves A and B together",
       [](const Given& given, Options& options) { options.sweeps = parse_sweeps(given.values); }},
      {"--precision", "default,fp32,tf32,fp16,bf16", "Default: the model's, with a problem's own dtypes",
       choices(&Options::precisions, {"default", "fp32", "tf32", "fp16", "bf16"})},
      {"--pass", "forward,backward", "Default: forward", choices(&Options::passes, {"forward", "backward"})},
      {"--cache", "cold,warm", "Default: cold on CUDA, else warm",
       choices(&Options::caches, {"cold", "warm"})},
      {"--plugin", "LIB.so", "C++ models and candidates", of_files(texts(&Options::plugins)),
       Replay::as_path},
      {"--problem", "FILE.py", "A KernelBench-style problem, in place of the built-in models",
       of_files(text(&Options::problem)), Replay::as_path},
      {"--candidate", "FILE.py|FOLDER|fused|torch.compile|reference|library",
       "Files and fused need a --problem; reference and library are for the C++ models",
       texts(&Options::candidates), Replay::as_path},
      {"--baseline", "eager|torch.compile|FILE.py",
       "What is timed in the reference's place. A file needs a --problem", read_baseline, Replay::as_path},
  };
}

std::vector<Flag> run_flags() {
  return {
      {"--shard", "I/N", "Run every Nth case, from the Ith; I is from 1 to N",
       [](const Given& given, Options& options) { options.shard = parse_shard(given.values.back()); }},
      {"--check-only", "", "Time nothing", toggle(&Options::check_only)},
      {"--checks", "NAME,...|all,-NAME,...|none", "Default: all", read_checks, Replay::as_given},
      {"--require", "robust|correct", "The grade that a case needs to be ok and timed. Default: robust",
       read_requirement, Replay::as_given},
      {"--profile", "", "Record the kernels of one call of each side of a --problem",
       toggle(&Options::profile), Replay::as_given},
      {"--forbid-library-only", "", "Fail a candidate for a --problem that only calls PyTorch",
       toggle(&Options::forbid_library_only), Replay::as_given},
      {"--interval", "PERCENT", "Stop sampling once 10 pairs give the speedup to within this", read_interval,
       Replay::as_given},
      {"--seed", "N", "Default: 1", integer(&Options::seed, 0)},
      {"--timeout", "SECONDS", "For one run, compiling apart. Default: 300",
       deadline(&Options::timeout_seconds), Replay::as_given},
      {"--compile-timeout", "SECONDS", "For compiling a Python candidate. Default: 900",
       deadline(&Options::compile_timeout_seconds), Replay::as_given},
      {"--python", "PROGRAM", "Default: the one found at build time, else python3", text(&Options::python),
       Replay::as_given},
      {"--report", "FILE", "Default: fusebench-report.json", text(&Options::report)},
  };
}

// These are Google Benchmark's, but the cases, the runs and the sampling that they control are ours.
std::vector<Flag> benchmark_flags() {
  const Words formats{"console", "json", "csv"};
  return {
      {"--benchmark_filter", "REGEX", "Keep the case ids that match; after a -, the others",
       text(&Options::filter), Replay::no, "BENCHMARK_FILTER"},
      {"--benchmark_list_tests", "", "Print the case ids and stop", toggle(&Options::list_only)},
      {"--benchmark_repetitions", "N", "Runs of each case, each in a fresh process. Default: 1",
       integer(&Options::runs, 1, 100'000), Replay::no, "BENCHMARK_REPETITIONS"},
      {"--benchmark_min_time", "SECONDS[s]|PAIRSx", "Sampling in each run. Default: 1s", read_min_time,
       Replay::as_given, "BENCHMARK_MIN_TIME"},
      {"--benchmark_min_warmup_time", "SECONDS", "Default: 0.1",
       [](const Given& given, Options& options) {
         options.budget.warm_up_seconds = parse_seconds(given.flag, given.values.back());
       }},
      {"--benchmark_format", "console|json|csv", "Of standard output",
       choice(&Options::display_format, formats), Replay::no, "BENCHMARK_FORMAT"},
      {"--benchmark_out", "FILE", "Google Benchmark's rows, apart from our report", text(&Options::rows_file),
       Replay::no, "BENCHMARK_OUT"},
      {"--benchmark_out_format", "json|console|csv", "Of that file", choice(&Options::rows_format, formats),
       Replay::no, "BENCHMARK_OUT_FORMAT"},
  };
}

std::vector<Flag> worker_flags() {
  return {
      {"--case", "ID", "", text(&Options::case_id)},
      {"--later-run", "", "", toggle(&Options::later_run)},
      {"--problem-key", "TEXT", "", text(&Options::problem_key)},
      {"--knows-control-time", "", "", toggle(&Options::knows_control_time)},
      {"--known-domain", "TEXT", "", text(&Options::known_domain)},
      {"--cases-only", "", "", toggle(&Options::cases_only)},
      {"--standbys", "N", "", integer(&Options::standbys, 0, 16)},
      {"--serve", "", "", toggle(&Options::serve)},
      {"--channel", "DESCRIPTOR", "", integer(&Options::channel, 0, INT32_MAX)},
  };
}

}  // namespace

Words all_checks() {
  Words names;
  for (const check::Check& check : check::kCheckSummaries) names.emplace_back(check.name);
  return names;
}

std::vector<FlagGroup> flag_groups() {
  return {{"Which cases exist", case_flags()},
          {"How they run", run_flags()},
          {"Google Benchmark (its other flags work too)", benchmark_flags()},
          {"", worker_flags()}};
}

}  // namespace fusebench
