#include "bench/driver/workers.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <stdexcept>

#include "bench/protocol/grading.h"
#include "bench/protocol/message.h"
#include "reports/json.h"

namespace fusebench::driver {
namespace {

namespace fs = std::filesystem;

constexpr double kLeastListingSeconds = 120;  // a short --timeout is meant for the cases

std::string python_script() {
  for (const char* folder : {"python", "../lib/fusebench/python"}) {
    const fs::path script = own_folder() / folder / "fusebench_worker.py";
    if (fs::exists(script)) return script;
  }
  throw std::invalid_argument(
      "this build cannot run Python files: that takes Python's headers and a torch from pip");
}

// On a terminal the stage is shown until the next text overwrites it.
void show_stage(const std::string& stage) {
  if (isatty(STDERR_FILENO) != 0) std::cerr << "\033[K" << stage << '\r';
}

CaseResult result_of(const WorkerEnd& end, const CaseSpec& spec, Grade required) {
  if (end.report) return parse_report(*end.report).cases.at(0);
  CaseResult result = end.so_far.empty() ? spec.empty_result() : parse_case(end.so_far);
  const Grade at_stake = end.so_far.empty() ? Grade::correct : Grade::robust;
  if (end.refusal) {
    add_breakdown(result, Status::error, {.check = "exception", .message = *end.refusal}, at_stake);
  } else {
    add_breakdown(result, end.timed_out ? Status::timeout : Status::crashed,
                  {.check = end.timed_out ? "timeout" : "crash", .message = end.ending}, at_stake);
  }
  apply_requirement(result, required);
  return result;
}

}  // namespace

fs::path own_folder() { return fs::read_symlink("/proc/self/exe").parent_path(); }

Workers::Workers(std::vector<std::string> arguments, Options options, Session& session)
    : arguments_(std::move(arguments)), options_(std::move(options)), session_(session) {}

std::vector<std::string> Workers::command(bool python) const {
  std::vector<std::string> words{own_folder() / "fusebench_worker"};
  if (python) {
    const fs::path built_for = (own_folder() / FUSEBENCH_PYTHON).lexically_normal();  // relative in a wheel
    const std::string usual = fs::exists(built_for) ? built_for.string() : "python3";
    words = {options_.python.empty() ? usual : options_.python, "-u", python_script()};
  }
  words.push_back(fmt::format("--channel={}", kChannelDescriptor));
  return words;
}

Launcher& Workers::launcher(bool python) {
  std::optional<Launcher>& kept = python ? session_.python : session_.native;
  return kept ? *kept : kept.emplace(command(python));
}

WorkerEnd Workers::ask(Launcher& launcher, std::vector<std::string> flags, const Deadlines& deadlines) const {
  flags.push_back(fmt::format("--channel={}", kChannelDescriptor));
  flags.insert(flags.end(), arguments_.begin(), arguments_.end());
  if (session_.on_stage) return launcher.run(flags, deadlines, session_.on_stage);
  WorkerEnd end = launcher.run(flags, deadlines, show_stage);
  show_stage("");
  return end;
}

Listing Workers::list() {
  const double seconds = std::max(options_.timeout_seconds, kLeastListingSeconds);
  const bool is_known = session_.environments.contains(options_.devices);
  const WorkerEnd end = ask(launcher(!options_.problem.empty() || options_.has_candidate(kTorchCompile)),
                            {is_known ? "--cases-only=true" : "--cases-only=false"}, {seconds, seconds});
  if (!end.report) throw std::invalid_argument(end.refusal.value_or("cannot list the cases: " + end.ending));
  return {
      session_.environments.emplace(options_.devices, parse_report(*end.report).environment).first->second,
      parse_specs(end.cases)};
}

std::string Workers::control_key(CaseSpec spec) const {
  spec.candidate.clear();
  return options_.problem_key + " " + spec.id();
}

void Workers::forget_control(const CaseSpec& spec) { session_.controls.erase(control_key(spec)); }

void Workers::share_control(const CaseSpec& spec, WorkerRun& run) {
  Control& control = run.control.before;
  if (options_.problem_key.empty()) return;
  session_.domains.emplace(control_key(spec), control.domain);
  if (control.ms > 0) session_.controls[control_key(spec)] = control;
  const auto known = session_.controls.find(control_key(spec));
  if (known == session_.controls.end()) return;
  control.ms = known->second.ms;
  control.sm_clock_mhz = known->second.sm_clock_mhz;
  for (Run& timed : run.result.runs) timed.control_ms = control.ms;
}

WorkerRun Workers::run(const CaseSpec& spec, RunKind kind) {
  const bool python = !options_.problem.empty() || !options_.baseline.empty() ||
                      (options_.has_candidate(kTorchCompile) && spec.candidate == kTorchCompile);
  std::vector<std::string> flags{"--case=" + spec.id()};
  if (kind != RunKind::first && !options_.check_only) flags.emplace_back("--later-run");
  if (session_.controls.contains(control_key(spec))) flags.emplace_back("--knows-control-time");
  if (const auto known = session_.domains.find(control_key(spec)); known != session_.domains.end())
    flags.push_back("--known-domain=" + known->second);
  // Forked workers share the addresses of their libraries, which the runs of one case must not.
  std::optional<Launcher> its_own;
  const WorkerEnd end = ask(kind == RunKind::repetition ? its_own.emplace(command(python)) : launcher(python),
                            flags, {options_.timeout_seconds, options_.compile_timeout_seconds});
  try {
    WorkerRun run{.result = result_of(end, spec, options_.required_of(spec.candidate))};
    if (!end.control.empty()) {
      run.control.before = parse_control(end.control);
      share_control(spec, run);
    }
    if (!end.answers.empty()) run.control.answers_after = std::stoull(end.answers);
    if (!run.result.runs.empty()) run.control.timed = run.result.runs.front();
    return run;
  } catch (const std::exception& error) {
    const WorkerEnd garbled{.refusal = std::string("the worker's result cannot be read: ") + error.what()};
    return {.result = result_of(garbled, spec, options_.required_of(spec.candidate))};
  }
}

}  // namespace fusebench::driver
