#include "bench/protocol/options.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <stdexcept>

#include "bench/check/names.h"
#include "bench/protocol/flag_values.h"

namespace fusebench {
namespace {

using Words = std::vector<std::string>;

// Flags whose values are parsed further once CLI11 has collected them.
struct RawFlags {
  Words sets;
  Words checks;
  std::string seed;
  std::string shard;
  std::string runs;
  std::string min_time;
  std::string warm_up;
  std::string timeout;
  std::string compile_timeout;
};

CLI::Option* add_list(CLI::App& app, const char* name, Words& values, const char* form, const char* help) {
  return app.add_option(name, values, help)->type_name(form)->allow_extra_args(false);
}

CLI::Option* add_text(CLI::App& app, const char* name, std::string& value, const char* form,
                      const char* help) {
  return app.add_option(name, value, help)->type_name(form)->take_last();
}

void add_case_flags(CLI::App& app, Options& options, RawFlags& raw) {
  app.option_defaults()->group("Which cases exist");
  add_list(app, "--device", options.devices, "cuda,cpu", "Default: cuda if usable, else cpu");
  add_list(app, "--shapes", options.shapes, "documented,small,ragged",
           "Default: documented on CUDA, else small");
  add_list(app, "--set", raw.sets, "NAME=V[,V...]", "Override or sweep a named size");
  add_list(app, "--precision", options.precisions, "fp32,tf32,fp16,bf16", "Default: the model's");
  add_list(app, "--pass", options.passes, "forward,backward", "Default: forward");
  add_list(app, "--cache", options.caches, "cold,warm", "Default: cold on CUDA, else warm");
  add_list(app, "--plugin", options.plugins, "LIB.so", "C++ models and candidates")
      ->check(CLI::ExistingFile.description(""));
  add_text(app, "--problem", options.problem, "FILE.py",
           "A KernelBench-style problem, in place of the built-in models")
      ->check(CLI::ExistingFile.description(""));
  add_list(app, "--candidate", options.candidates, "FILE.py|FOLDER|torch.compile|reference",
           "Files need a --problem; reference is for the C++ models");
}

void add_run_flags(CLI::App& app, Options& options, RawFlags& raw) {
  app.option_defaults()->group("How they run");
  add_text(app, "--shard", raw.shard, "I/N", "Run every Nth case, from the Ith; I is from 1 to N");
  app.add_flag("--check-only", options.check_only, "Time nothing");
  add_list(app, "--checks", raw.checks, "NAME,...|all|none", "Default: all");
  add_text(app, "--seed", raw.seed, "N", "Default: 1");
  add_text(app, "--timeout", raw.timeout, "SECONDS", "For one run, compiling apart. Default: 300");
  add_text(app, "--compile-timeout", raw.compile_timeout, "SECONDS",
           "For compiling a Python candidate. Default: 900");
  add_text(app, "--python", options.python, "PROGRAM", "Default: the one found at build time, else python3");
  add_text(app, "--report", options.report, "FILE", "Default: fusebench-report.json");

  app.option_defaults()->group("");
  add_text(app, "--case", options.case_id, "ID", "");
  app.add_flag("--later-run", options.later_run);
  app.add_option("--channel", options.channel);
}

// These are Google Benchmark's, but the cases, the runs and the sampling that they control are ours.
void add_benchmark_flags(CLI::App& app, Options& options, RawFlags& raw) {
  app.option_defaults()->group("Google Benchmark (its other flags work too)");
  add_text(app, "--benchmark_filter", options.filter, "REGEX",
           "Keep the case ids that match; after a -, the others")
      ->envname("BENCHMARK_FILTER");
  app.add_flag("--benchmark_list_tests", options.list_only, "Print the case ids and stop");
  add_text(app, "--benchmark_repetitions", raw.runs, "N",
           "Runs of each case, each in a fresh process. Default: 1")
      ->envname("BENCHMARK_REPETITIONS");
  add_text(app, "--benchmark_min_time", raw.min_time, "SECONDS[s]|PAIRSx",
           "Sampling in each run. Default: 1s")
      ->envname("BENCHMARK_MIN_TIME");
  add_text(app, "--benchmark_min_warmup_time", raw.warm_up, "SECONDS", "Default: 0.1");
  add_text(app, "--benchmark_format", options.display_format, "console|json|csv", "Of standard output")
      ->envname("BENCHMARK_FORMAT");
  add_text(app, "--benchmark_out", options.rows_file, "FILE",
           "Google Benchmark's rows, apart from our report")
      ->envname("BENCHMARK_OUT");
  add_text(app, "--benchmark_out_format", options.rows_format, "json|console|csv", "Of that file")
      ->envname("BENCHMARK_OUT_FORMAT");
}

std::string help_footer() {
  std::string text = "Checks:\n";
  for (const auto& [name, summary] : check::kChecks) {
    text += "  " + std::string(name) + ": " + std::string(summary) + "\n";
  }
  return text +
         "\nExit code: 0 every case that ran is ok; 1 some case failed; 2 bad call, or nothing could run.";
}

Words parse_checks(const Words& given) {
  Words all;
  for (const auto& check : check::kChecks) all.emplace_back(check.name);
  Words allowed = all;
  allowed.insert(allowed.end(), {"all", "none"});
  Words chosen = parse_choices("--checks", given, allowed);
  if (std::ranges::count(chosen, "none") > 0) {
    if (chosen.size() > 1) throw std::invalid_argument("--checks: none cannot be combined with a check");
    return {};
  }
  return chosen.empty() || std::ranges::count(chosen, "all") > 0 ? all : chosen;
}

void parse_values(const RawFlags& raw, Options& options) {
  options.devices = parse_choices("--device", options.devices, {"cuda", "cpu"});
  options.shapes = parse_choices("--shapes", options.shapes, {});
  options.precisions = parse_choices("--precision", options.precisions, {"fp32", "tf32", "fp16", "bf16"});
  options.passes = parse_choices("--pass", options.passes, {"forward", "backward"});
  options.caches = parse_choices("--cache", options.caches, {"cold", "warm"});
  const Words formats{"console", "json", "csv"};
  options.display_format = parse_choices("--benchmark_format", {options.display_format}, formats).back();
  options.rows_format = parse_choices("--benchmark_out_format", {options.rows_format}, formats).back();
  options.checks = parse_checks(raw.checks);
  options.sets = parse_sets(raw.sets);
  if (!raw.shard.empty()) options.shard = parse_shard(raw.shard);
  if (!raw.seed.empty()) options.seed = parse_integer("--seed", raw.seed, 0);
  if (!raw.runs.empty()) options.runs = parse_integer("--benchmark_repetitions", raw.runs, 1, 100'000);
  if (!raw.timeout.empty()) options.timeout_seconds = parse_deadline("--timeout", raw.timeout);
  if (!raw.compile_timeout.empty()) {
    options.compile_timeout_seconds = parse_deadline("--compile-timeout", raw.compile_timeout);
  }
  if (!raw.warm_up.empty()) {
    options.budget.warm_up_seconds = parse_seconds("--benchmark_min_warmup_time", raw.warm_up);
  }
  if (raw.min_time.ends_with('x')) {
    options.budget.pairs =
        parse_integer("--benchmark_min_time", raw.min_time.substr(0, raw.min_time.size() - 1), 1);
  } else if (!raw.min_time.empty()) {
    options.budget.seconds = parse_seconds("--benchmark_min_time", raw.min_time);
  }
}

void check_combination(const Options& options) {
  if (options.check_only && options.checks.empty()) {
    throw std::invalid_argument("--check-only with --checks=none leaves nothing to do");
  }
  if (options.checks == Words{"gradient"} && std::ranges::count(options.passes, "backward") == 0) {
    throw std::invalid_argument("--checks=gradient checks nothing without --pass=backward");
  }
  if (!options.problem.empty() && options.candidates.empty()) {
    throw std::invalid_argument("--problem needs a --candidate: a file, a folder or torch.compile");
  }
  if (!options.problem.empty() && !options.plugins.empty()) {
    throw std::invalid_argument("--problem replaces the C++ models, so it cannot be combined with --plugin");
  }
  for (const std::string& candidate : options.candidates) {
    if (options.problem.empty() && candidate != kTorchCompile && candidate != kReference) {
      throw std::invalid_argument("--candidate=" + candidate +
                                  " needs a --problem; only torch.compile and reference do not");
    }
  }
  for (const std::string& flag : options.other_benchmark_flags) {
    if (!flag.starts_with("--benchmark_") && !flag.starts_with("--v=")) {
      throw std::invalid_argument("unknown argument '" + flag + "'; --help lists the flags");
    }
  }
}

// A shell leaves the tilde of "--flag=~/file" as it is.
std::string with_home(std::string argument) {
  const size_t equals = argument.find('=');
  const char* home = std::getenv("HOME");
  if (home != nullptr && equals != std::string::npos && argument.compare(equals, 3, "=~/") == 0) {
    argument.replace(equals + 1, 1, home);
  }
  return argument;
}

// CLI11 takes its arguments last first, and would take the argument after "--flag=" for that flag's value.
Words for_cli11(const Words& arguments) {
  Words reversed;
  for (const std::string& argument : arguments) {
    if (argument == "--benchmark_filter=" || argument == "--benchmark_out=") continue;
    if (argument.starts_with("--") && argument.find('=') == argument.size() - 1) {
      throw std::invalid_argument(argument + " needs a value");
    }
    reversed.insert(reversed.begin(), with_home(argument));
  }
  return reversed;
}

}  // namespace

bool Options::has_check(std::string_view name) const { return std::ranges::count(checks, name) > 0; }

bool Options::has_candidate(std::string_view name) const { return std::ranges::count(candidates, name) > 0; }

std::optional<Options> parse_options(const Words& arguments) {
  Options options;
  RawFlags raw;
  CLI::App app("Checks fused kernels against their references, times both, and writes a report.",
               "bench_all");
  app.allow_extras()->footer(help_footer());
  app.set_version_flag("--version", "fusebench " FUSEBENCH_VERSION);
  add_case_flags(app, options, raw);
  add_run_flags(app, options, raw);
  add_benchmark_flags(app, options, raw);
  try {
    app.parse(for_cli11(arguments));
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw std::invalid_argument(error.what());
  }
  options.other_benchmark_flags = app.remaining();
  parse_values(raw, options);
  check_combination(options);
  return options;
}

}  // namespace fusebench
