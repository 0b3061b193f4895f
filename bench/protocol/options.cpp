#include "bench/protocol/options.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <list>
#include <stdexcept>

#include "bench/check/table.h"
#include "bench/protocol/flags.h"

namespace fusebench {
namespace {

using Words = std::vector<std::string>;

// A flag, and what CLI11 collects for it.
class Declared {
 public:
  Declared(CLI::App& app, Flag flag, const std::string& group) : flag_(std::move(flag)) {
    option_ =
        flag_.form.empty()
            ? app.add_flag(flag_.name, is_on_, flag_.help)
            : app.add_option(flag_.name, values_, flag_.help)->type_name(flag_.form)->allow_extra_args(false);
    option_->group(group)->envname(flag_.environment_variable);
  }

  void read(Options& options) {
    if (option_->count() == 0) return;
    if (flag_.form.empty()) values_ = {is_on_ ? "true" : "false"};
    flag_.read({flag_.name, values_}, options);
    if (flag_.replay == Replay::no || (flag_.name == "--baseline" && options.baseline.empty())) return;
    for (const std::string& value : values_) {
      const bool is_name = value == kTorchCompile || (value == kFused && !std::filesystem::exists(value)) ||
                           ((value == kReference || value == kLibrary) && options.problem.empty());
      const bool is_path = flag_.replay == Replay::as_path && !is_name;
      options.replayed_flags.push_back(
          flag_.name + "=" +
          (is_path ? std::filesystem::absolute(value).lexically_normal().string() : value));
    }
  }

 private:
  Flag flag_;
  CLI::Option* option_;
  Words values_;
  bool is_on_ = false;
};

std::string help_footer() {
  std::string text = "Checks, and the grade that each guards:\n";
  for (const check::Check& check : check::kCheckSummaries) {
    text += "  " + std::string(check.name) + " (" + std::string(to_string(check.grade)) +
            "): " + std::string(check.summary) + "\n";
  }
  return text +
         "\nExit code: 0 every case that ran is ok; 1 some case failed; 2 bad call, or nothing could run.";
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
    if (options.problem.empty() && candidate != kTorchCompile && candidate != kReference &&
        candidate != kLibrary) {
      throw std::invalid_argument("--candidate=" + candidate +
                                  " needs a --problem; only torch.compile, reference and library do not");
    }
  }
  if (options.problem.empty() && !options.baseline.empty() && options.baseline != kTorchCompile) {
    throw std::invalid_argument("--baseline=" + options.baseline +
                                " needs a --problem; only torch.compile does not");
  }
  if (options.problem.empty() && options.profiles()) {
    throw std::invalid_argument("--profile and --forbid-library-only need a --problem");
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

bool takes_a_value(const CLI::App& app, const std::string& argument) {
  const CLI::Option* option = app.get_option_no_throw(argument);
  return argument.starts_with("--") && option != nullptr && option->get_items_expected_min() > 0;
}

// CLI11 takes its arguments last first, and whatever follows "--flag" or "--flag=" for that flag's value.
Words for_cli11(const CLI::App& app, const Words& arguments) {
  Words reversed;
  for (const std::string& argument : arguments) {
    if (argument.starts_with("--") && !reversed.empty() && takes_a_value(app, reversed.front()))
      throw std::invalid_argument(reversed.front() + " needs a value before " + argument);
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
  CLI::App app("Checks fused kernels against their references, times both, and writes a report.",
               "bench_all");
  app.allow_extras()->footer(help_footer());
  app.set_version_flag("--version", "fusebench " FUSEBENCH_VERSION);
  std::list<Declared> flags;  // CLI11 keeps their addresses
  for (const FlagGroup& group : flag_groups()) {
    for (const Flag& flag : group.flags) flags.emplace_back(app, flag, group.title);
  }
  try {
    app.parse(for_cli11(app, arguments));
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw std::invalid_argument(error.what());
  }
  options.other_benchmark_flags = app.remaining();
  for (Declared& flag : flags) flag.read(options);
  check_combination(options);
  return options;
}

}  // namespace fusebench
