#include "bench/driver/replay.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "bench/check/names.h"
#include "bench/driver/selection.h"
#include "reports/text.h"

namespace fusebench::driver {

std::string replay_command(const std::string& program, const Options& options, const CaseResult& planned,
                           bool check_only, int64_t runs) {
  const Options usual;
  std::vector<std::string> words{program};
  const auto add = [&](const char* flag, const auto& value) {
    words.push_back(fmt::format("--{}={}", flag, value));
  };
  const auto add_changed = [&](const char* flag, const auto& value, const auto& usual_value) {
    if (value != usual_value) add(flag, value);
  };
  const auto anywhere = [](const std::string& path) {
    return path.empty() || path == kTorchCompile
               ? path
               : std::filesystem::absolute(path).lexically_normal().string();
  };

  for (const std::string& plugin : options.plugins) add("plugin", anywhere(plugin));
  add_changed("problem", anywhere(options.problem), "");
  for (const std::string& candidate : options.candidates)
    add("candidate", options.problem.empty() ? candidate : anywhere(candidate));
  add_changed("python", options.python, "");
  add("device", planned.device);
  add("shapes", planned.shape.substr(0, planned.shape.find('+')));
  for (const auto& [name, value] : planned.set) add("set", fmt::format("{}={}", name, value));
  add("precision", planned.precision);
  add_changed("pass", planned.pass, "forward");
  if (!options.caches.empty()) add("cache", planned.cache);
  add("seed", options.seed);
  if (options.checks.size() < check::kChecks.size()) {
    add("checks", options.checks.empty() ? "none" : join(options.checks, ","));
  }
  if (check_only) {
    words.emplace_back("--check-only");
  } else if (options.budget.pairs > 0) {
    add("benchmark_min_time", fmt::format("{}x", options.budget.pairs));
  } else {
    add_changed("benchmark_min_time", options.budget.seconds, usual.budget.seconds);
  }
  add_changed("timeout", options.timeout_seconds, usual.timeout_seconds);
  add_changed("compile-timeout", options.compile_timeout_seconds, usual.compile_timeout_seconds);
  add_changed("benchmark_repetitions", runs, usual.runs);
  add("benchmark_filter", exact_filter(planned.id));
  add("report", "fusebench-replay.json");
  return shell_command(words);
}

std::string shell_command(const std::vector<std::string>& words) {
  std::vector<std::string> quoted(words.size());
  std::ranges::transform(words, quoted.begin(), shell_quote);
  return join(quoted, " ");
}

}  // namespace fusebench::driver
