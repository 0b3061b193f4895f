// Asking workers which cases exist, and for their results.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "bench/driver/launcher.h"
#include "bench/protocol/case_spec.h"
#include "bench/protocol/control.h"
#include "bench/protocol/options.h"

namespace fusebench::driver {

struct Listing {
  Environment environment;
  std::vector<CaseSpec> cases;
};

struct WorkerRun {
  CaseResult result;
  ControlledRun control;
};

// The folder of the running program.
std::filesystem::path own_folder();

// What outlasts one call's flags.
struct Session {
  std::optional<Launcher> native, python;
  std::map<std::vector<std::string>, Environment> environments;  // by --device
  std::map<std::string, Control> controls;           // the latest timed one, by --problem-key and case
  std::map<std::string, std::string> domains;        // the first, likewise
  std::function<void(const std::string&)> on_stage;  // if empty, a terminal shows the stage
};

enum class RunKind {
  first,
  timing_only,  // without the checks that come before timing
  repetition,   // the same, and from a launcher of its own
};

class Workers {
 public:
  // `arguments` are bench_all's own, from which `options` came.
  Workers(std::vector<std::string> arguments, Options options, Session& session);

  // The environment and every case that the flags make. Throws std::invalid_argument for a bad call.
  Listing list();

  // One run of the case in a fresh process.
  WorkerRun run(const CaseSpec& spec, RunKind kind);

  // Makes the next run time its own control, though the session has one for this problem.
  void forget_control(const CaseSpec& spec);

 private:
  std::vector<std::string> command(bool python) const;
  std::string control_key(CaseSpec spec) const;
  void share_control(const CaseSpec& spec, WorkerRun& run);
  Launcher& launcher(bool python);
  WorkerEnd ask(Launcher& launcher, std::vector<std::string> flags, const Deadlines& deadlines) const;

  std::vector<std::string> arguments_;
  Options options_;
  Session& session_;
};

}  // namespace fusebench::driver
