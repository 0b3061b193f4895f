#include "bench/worker/worker.h"

#include <algorithm>
#include <iostream>
#include <stdexcept>

#include "bench/protocol/grading.h"
#include "bench/worker/fork_workers.h"
#include "bench/worker/load_plugin.h"
#include "bench/worker/machine.h"
#include "bench/worker/plan.h"
#include "bench/worker/run_case.h"
#include "reports/json.h"
#include "reports/summary.h"

namespace fusebench::worker {
namespace {

void choose_device(Options& options, Channel& channel) {
  if (!options.devices.empty()) return;
  // Left to choose, a worker would move to the CPU if an earlier case had left the GPU unusable.
  if (!options.case_id.empty()) {
    options.devices = {part_of(options.case_id, IdPart::device)};
    return;
  }
  const auto reason = why_no_cuda();
  options.devices = {reason ? "cpu" : "cuda"};
  if (reason) channel.send(Message::remark, "using the CPU: " + *reason);
}

void add_plugins(Registry& registry, const Options& options) {
  const std::string model = part_of(options.case_id, IdPart::model);
  const std::string candidate = part_of(options.case_id, IdPart::candidate);
  const bool is_ours = std::ranges::count(registry.candidates(), candidate, &Candidate::name) > 0 ||
                       options.has_candidate(candidate);
  if (!options.plugins.empty() && std::ranges::count(registry.models(), model, &Model::name) > 0 && !is_ours)
    return registry.add(deferred_candidate(options.plugins, model, candidate));
  for (const std::string& plugin : options.plugins) load_plugin(plugin, registry);
}

Report serve(Options& options, const Host& host, Channel& channel, bool runs_first_case = false) {
  // Never destroyed: plug-ins' and Python's functions in it may not outlive their runtimes.
  Registry& registry = *new Registry;
  if (options.problem.empty()) register_builtins(registry);
  if (options.adds_library()) register_library_candidates(registry);
  const size_t builtin_candidates = registry.candidates().size();
  add_plugins(registry, options);
  if (options.has_candidate(kReference)) {
    for (const Model& model : registry.models()) registry.add(reference_candidate(model));
  }
  host.add_to(registry, options, channel);
  choose_device(options, channel);

  const std::vector<CaseSpec> specs = plan_cases(registry, builtin_candidates, options);
  Report report;
  if (runs_first_case && !specs.empty()) options.case_id = specs.front().id();
  if ((options.case_id.empty() && !options.cases_only) || runs_first_case)
    report.environment = describe_machine(std::ranges::count(options.devices, "cuda") > 0 && !why_no_cuda());
  if (options.case_id.empty()) {
    if (options.channel >= 0) {
      channel.send(Message::cases, to_json(specs));
    } else {
      for (const CaseSpec& spec : specs) report.cases.push_back(spec.empty_result());
    }
    return report;
  }
  const auto spec = std::ranges::find(specs, options.case_id, &CaseSpec::id);
  if (spec == specs.end()) throw std::invalid_argument("these flags make no case " + options.case_id);
  report.cases = {run_case(*spec, registry, options, host, channel)};
  summarize(report.cases.front());
  if (options.channel < 0) advise_on_grade(report.cases.front());
  return report;
}

}  // namespace

std::string run_here(const std::vector<std::string>& arguments, const Host& host) {
  Options options = parse_options(arguments).value();
  Channel channel(Channel::kSilent);
  return to_json(serve(options, host, channel, /*runs_first_case=*/true));
}

int run_worker(const std::vector<std::string>& arguments, const Host& host) {
  std::optional<Options> options;
  try {
    options = parse_options(arguments);
  } catch (const std::invalid_argument& error) {
    std::cerr << error.what() << '\n';
    return kExitBadCall;
  }
  if (!options) return kExitOk;
  Channel channel(static_cast<int>(options->channel));
  try {
    if (options->channel >= 0) options = fork_workers(channel, host);
    const Report report = serve(*options, host, channel);
    channel.send(Message::report, to_json(report));
    const bool failed = !options->case_id.empty() && is_failure(report.cases.front().status);
    return channel.finish(failed ? kExitFailed : kExitOk);
  } catch (const std::exception& error) {
    channel.send(Message::refusal, error.what());
    return channel.finish(kExitBadCall);
  }
}

}  // namespace fusebench::worker
