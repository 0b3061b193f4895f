// bench_all's flags. The driver hands its own arguments to each worker, so both read them with this code.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "bench/protocol/sweeps.h"
#include "reports/result.h"

namespace fusebench {

inline constexpr int kExitOk = 0;
inline constexpr int kExitFailed = 1;
inline constexpr int kExitBadCall = 2;

inline constexpr std::string_view kFused = "fused";
inline constexpr std::string_view kTorchCompile = "torch.compile";
inline constexpr std::string_view kReference = "reference";  // as a candidate, it shows the timer's bias
inline constexpr std::string_view kLibrary = "library";      // libtorch's own fused call

// How long one run samples.
struct Budget {
  double seconds = 1;
  int64_t pairs = 0;  // if positive, exactly this many, however long they take
  double warm_up_seconds = 0.1;
  double interval = 0;  // if positive, sampling stops early once the speedup is known to within this share
};

std::vector<std::string> all_checks();

struct Options {
  // Which cases exist. An empty list leaves the choice to the machine and the model.
  std::vector<std::string> devices;
  std::vector<std::string> shapes;
  std::vector<std::string> precisions;
  std::vector<std::string> caches;
  std::vector<std::string> passes;
  std::vector<Sweep> sweeps;
  std::vector<std::string> plugins;
  std::string problem;
  std::vector<std::string> candidates;
  std::string baseline;

  // Which of them run.
  std::string filter;
  std::optional<Shard> shard;
  bool list_only = false;

  // How they run.
  std::vector<std::string> checks = all_checks();  // empty under --checks=none
  Grade require = Grade::robust;
  bool check_only = false;
  bool profile = false;
  bool forbid_library_only = false;
  int64_t seed = 1;
  int64_t runs = 1;
  Budget budget;
  double timeout_seconds = 300;
  double compile_timeout_seconds = 900;
  std::string python;

  // Where the results go.
  std::string report = "fusebench-report.json";
  std::string display_format = "console";
  std::string rows_file;
  std::string rows_format = "json";
  std::vector<std::string> other_benchmark_flags;

  // The flags that a finding's replay command repeats, with absolute paths.
  std::vector<std::string> replayed_flags;

  bool serve = false;  // for the Python package; see driver/serve.h
  std::string
      problem_key;  // calls to one server with the same key share the reference's domain and control time

  // For a worker alone.
  std::string case_id;              // the case to run; without one the worker lists the cases
  bool later_run = false;           // an earlier run passed the checks that come before timing
  bool knows_control_time = false;  // the driver does
  std::string known_domain;         // from the control of an earlier case
  bool cases_only = false;          // the driver knows the environment
  int64_t standbys = 0;             // workers that a launcher keeps ready on the GPU
  int64_t channel = -1;             // the descriptor on which the driver listens

  bool has_check(std::string_view name) const;
  bool has_candidate(std::string_view name) const;
  bool adds_library() const { return problem.empty() && has_candidate(kLibrary); }
  // The library is a yardstick, whose time is wanted even where it is not robust.
  Grade required_of(std::string_view candidate) const {
    return candidate == kLibrary && adds_library() ? Grade::correct : require;
  }
  bool profiles() const { return profile || forbid_library_only; }
};

// Returns nothing after printing --help or --version. Throws std::invalid_argument for a bad call.
std::optional<Options> parse_options(const std::vector<std::string>& arguments);

}  // namespace fusebench
