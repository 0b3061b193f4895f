#include "bench/worker/run_case.h"

#include <c10/util/Exception.h>
#include <unistd.h>

#include <algorithm>
#include <stdexcept>

#include "bench/check/checker.h"
#include "bench/protocol/grading.h"
#include "bench/timing/cache.h"
#include "bench/timing/ceilings.h"
#include "bench/timing/control.h"
#include "bench/timing/sampler.h"
#include "bench/worker/machine.h"
#include "bench/worker/plan.h"
#include "bench/worker/standby_signals.h"
#include "reports/json.h"
#include "reports/statistics.h"

namespace fusebench::worker {
namespace {

constexpr double kBackwardProducts = 3;  // the forward one, and one for each operand's gradient
constexpr double kBackwardTraffic = 2;   // a gradient is read or written for each tensor

std::unique_ptr<timing::Device> open_device([[maybe_unused]] c10::Device device) {
#if FUSEBENCH_HAS_CUDA_RUNTIME
  if (device.is_cuda()) return timing::open_cuda();
#endif
  return timing::open_cpu();
}

void require_runnable(const check::Subject& subject) {
  if (const auto reason = subject.device.is_cuda() ? why_no_cuda() : std::nullopt) {
    throw check::Uncheckable("CUDA is not usable: " + *reason);
  }
  if (const auto reason = subject.device.is_cuda() ? why_not_on_gpu(subject.precision) : std::nullopt) {
    throw check::Uncheckable(*reason);
  }
  if (!FUSEBENCH_HAS_CUDA && subject.device.is_cuda() && subject.candidate.needs_own_engines) {
    throw check::Uncheckable("fusebench was built without nvcc, so its own CUDA engines are missing");
  }
  if (subject.device.is_cpu() && subject.precision == Precision::tf32) {
    throw check::Uncheckable("a CPU has no tf32");
  }
  check::require_support(subject.candidate, subject.device.type(), subject.precision);
}

void add_verdict(CaseResult& result, const check::Verdict& verdict) {
  result.findings.insert(result.findings.begin(), verdict.findings.begin(), verdict.findings.end());
  result.notes.insert(result.notes.begin(), verdict.notes.begin(), verdict.notes.end());
  result.checks = verdict.checks;
  result.error = verdict.error;
  result.grade = verdict.grade;
  result.constant_output = verdict.constant_output;
  if (verdict.arithmetic) result.dtype = dtype_name_of(*verdict.arithmetic);
}

// One case on its way through the worker.
class CaseRun {
 public:
  CaseRun(const CaseSpec& spec, CaseResult& result, const Options& options, const Host& host,
          Channel& channel)
      : spec_(spec), result_(result), options_(options), host_(host), channel_(channel) {}

  void run(const Registry& registry) {
    channel_.send(Message::stage, "preparing the problem");
    prepare(registry);
    if (options_.has_check("control")) take_control();
    if (!options_.checks.empty() && !options_.later_run) checker_->check();
    at_stake_ = Grade::correct;
    tell_launcher(kStopStandbys);
    if (!options_.check_only && meets_requirement()) {
      // What a check has overwritten may bring the timing down, which is no more the ordinary calls' fault.
      send_result_so_far(/*is_wanted=*/!checker_->verdict().findings.empty());
      if (options_.checks.empty()) call_unchecked();
      channel_.send(Message::stage, "timing");
      time();
    }
    if (control_.answers != 0) answer_again();
    if (options_.profiles() && meets_requirement()) profile();
    if (options_.check_only || !meets_requirement()) return;
    channel_.send(Message::stage, "measuring the device's ceilings");
    compare_with_ceilings();
  }

  // The grade that the running check guards.
  Grade at_stake() const { return at_stake_; }

  // Also after run() has thrown: what was found until then still counts.
  void collect_verdict() {
    if (checker_) add_verdict(result_, checker_->verdict());
    checker_.reset();
  }

 private:
  void tell_launcher(int signal) const {
    if (options_.standbys > 0 && channel_.has_launcher()) kill(getppid(), signal);
  }

  bool meets_requirement() const {
    const Grade required = options_.required_of(spec_.candidate);
    return std::ranges::none_of(checker_->verdict().findings,
                                [&](const Finding& finding) { return finding.grade <= required; });
  }

  void send_result_so_far(bool is_wanted) {
    CaseResult so_far = result_;
    add_verdict(so_far, checker_->verdict());
    channel_.send(Message::so_far, is_wanted ? to_json(so_far) : "");
  }

  void prepare(const Registry& registry) {
    const Model& model = registry.model(spec_.model);
    subject_ = {.model = model,
                .candidate = registry.candidate(spec_.model, spec_.candidate),
                .device = device_of(spec_),
                .precision = precision_of(spec_, model),
                .backward = spec_.pass == "backward",
                .keeps_dtypes = spec_.keeps_dtypes,
                .out_of_the_box = spec_.precision == kOutOfTheBox};
    // Without TF32, what PyTorch does out of the box is plain FP32.
    if (subject_.device.is_cuda() && why_not_on_gpu(Precision::tf32)) subject_.out_of_the_box = false;
    if (!spec_.baseline.empty()) subject_.baseline = host_.baseline(model);
    require_runnable(subject_);
    adopt_variant(model);
    device_ = open_device(subject_.device);
    try {
      subject_.problem = make_problem(subject_.model, spec_.shape, sizes_among(spec_.set));
    } catch (const std::invalid_argument& error) {
      throw check::Uncheckable(error.what());
    }
    const Problem& problem = subject_.problem;
    const double bytes =
        spec_.keeps_dtypes && problem.bytes > 0 ? problem.bytes : least_bytes(problem, subject_.precision);
    result_.tf32 = subject_.tf32();
    set_work(problem.flops, bytes);
    if (options_.checks.empty())
      result_.notes.push_back({.check = "checks", .message = "nothing was checked"});

    const auto announce = [this](const std::string& step, Grade at_stake) {
      // While a crash cannot yet prevent it.
      if (at_stake > at_stake_ && control_.answers != 0) answer_again();
      at_stake_ = at_stake;
      if (at_stake == Grade::robust) send_result_so_far(/*is_wanted=*/true);
      channel_.send(Message::stage, "checking " + step);
    };
    const std::vector<std::string> only_what_always_runs{"output"};
    checker_.emplace(
        subject_, check::Settings{.seed = static_cast<uint64_t>(options_.seed),
                                  .checks = options_.checks.empty() ? only_what_always_runs : options_.checks,
                                  .available_bytes = bytes_left(subject_.device),
                                  .on_step = announce,
                                  .known_domain = options_.known_domain});
    const auto needed = static_cast<double>(checker_->bytes_needed());
    require_memory(subject_.device, needed);
    if (subject_.device.is_cpu()) keep_freed_memory_if_ample(needed);
    if (options_.problem.empty() && bytes == 0) {
      const auto [flops, elements] = checker_->recorded_work();
      set_work(flops, least_bytes({.elements = elements}, subject_.precision));
    }
  }

  void adopt_variant(const Model& model) {
    const Candidate& candidate = subject_.candidate;
    const auto variant = candidate.variant ? candidate.variant(subject_.device.type()) : std::nullopt;
    if (!variant) return;
    if (!subject_.baseline) subject_.baseline = reference_candidate(model);
    subject_.model.reference = [forward = variant->reference](const Problem&) { return forward; };
    subject_.model.oracle = nullptr;
    result_.notes.push_back(
        {.check = "variant",
         .message = variant->difference +
                    "; its grade and both errors are against that, and its speedup over the model"});
  }

  void set_work(double flops, double bytes) {
    result_.work = {.flops = flops * (subject_.backward ? kBackwardProducts : 1),
                    .bytes = bytes * (subject_.backward ? kBackwardTraffic : 1)};
  }

  void take_control() {
    control_.answers = checker_->reference_answers();
    channel_.send(Message::stage, "taking the reference's control");
    if (checker_->reference_answers() != control_.answers) control_.answers = 0;
    if (!options_.check_only && !options_.knows_control_time) {
      tell_launcher(kStopStandbys);
      checker_->begin_control();
      const auto reuse = device_->reuse_memory();
      const timing::CacheState cache(*device_, spec_.cache == "cold", checker_->arguments());
      const auto before_call = [&] {
        checker_->vary();
        cache.restore();
      };
      timing::time_control(
          *device_, [&] { return checker_->call_reference(); }, before_call, control_);
      tell_launcher(kResumeStandbys);
    }
    checker_->end_control();
    if (!options_.problem_key.empty()) control_.domain = checker_->domain();
    channel_.send(Message::control, to_json(control_));
  }

  // Atomic additions may have agreed twice by chance, so one answer like the control's is enough.
  void answer_again() {
    constexpr int kTries = 3;
    channel_.send(Message::stage, "checking the reference against its control");
    uint64_t answers = 0;
    for (int i = 0; i < kTries && answers != control_.answers; ++i) answers = checker_->reference_answers();
    channel_.send(Message::answers, std::to_string(answers));
  }

  // So that a candidate is loaded and compiled before its timing is announced, as it is by any check.
  void call_unchecked() {
    channel_.send(Message::stage, "making the first call");
    checker_->begin_unwatched_calls();
    checker_->vary();
    checker_->call_candidate();
    checker_->end_control();
  }

  void time() {
    result_.cache = spec_.cache;
    checker_->begin_timing();
    {
      const auto reuse = device_->reuse_memory();
      const timing::CacheState cache(*device_, spec_.cache == "cold", checker_->arguments());
      const timing::Contest contest{
          .reference = [&] { return checker_->call_reference(); },
          .candidate = [&] { return checker_->call_candidate(); },
          .before_call =
              [&] {
                checker_->vary();
                cache.restore();
              },
          .after_candidate = [&](const Tensors& outputs) { checker_->observe(outputs); }};
      timing::Measurement measured = timing::sample_pairs(*device_, contest, options_.budget);
      if (control_.ms > 0) measured.run.control_ms = control_.ms;
      result_.runs = {std::move(measured.run)};
      result_.notes.insert(result_.notes.end(), measured.notes.begin(), measured.notes.end());
      const auto peak_of = [&](const timing::Call& call) {
        contest.before_call();
        return device_->peak_bytes(call);
      };
      result_.peak_bytes = {.reference = peak_of(contest.reference), .candidate = peak_of(contest.candidate)};
      if (subject_.candidate.engine) result_.engine = subject_.candidate.engine();
      if (subject_.candidate.plan) result_.plan = subject_.candidate.plan();
    }
    checker_->end_timing();
  }

  void profile() {
    channel_.send(Message::stage, "profiling");
    checker_->begin_unwatched_calls();
    const auto kernels_of = [&](const std::function<void()>& call) {
      checker_->vary();
      return host_.profile(call);
    };
    result_.profile = {.reference = kernels_of([&] { checker_->call_reference(); }),
                       .candidate = kernels_of([&] { checker_->call_candidate(); })};
    checker_->vary();
    checker_->end_control();
    // It is a rule of the user's, and says nothing of the grade.
    if (const std::string why = host_.why_library_only(); !why.empty())
      (options_.forbid_library_only ? result_.findings : result_.notes)
          .push_back({.check = "library_only", .message = why});
  }

  void compare_with_ceilings() {
    const check::Arithmetic arithmetic = checker_->verdict().arithmetic.value_or(check::Arithmetic::fp32);
    collect_verdict();  // which frees the case's tensors
    const auto work = result_.work.value_or(Work{});
    // Float64 has no measured matrix rate.
    const bool is_fp64 = arithmetic == check::Arithmetic::fp64;
    result_.ceilings = timing::measure_ceilings(
        *device_, {.flops = is_fp64 ? 0 : work.flops, .bytes = work.bytes},
        is_fp64 ? Precision::fp32 : parse_precision(name_of(arithmetic)), spec_.cache == "cold");
    const auto rated = result_.rated = device_->rated_peaks();
    if (!rated) return;
    const auto beyond = [&](const Work& least, const std::vector<double>& times) {
      return timing::beyond_rated_peaks(least, median(times), *rated, device_->cache_bytes());
    };
    const Run& run = result_.runs.front();
    const auto reason = beyond(work, run.candidate_ms);
    if (!reason) return;
    // Algebra can save operations, but not traffic. Unless declared, that is only our estimate, and a
    // declared one is too high if the reference beats it or no input matters.
    const Work traffic{.bytes = work.bytes};
    const bool is_certain = options_.problem.empty() && subject_.problem.elements > 0 &&
                            !result_.constant_output && beyond(traffic, run.candidate_ms) &&
                            !beyond(traffic, run.reference_ms);
    Finding finding{.check = "timed", .message = "faster than the hardware allows for this work: " + *reason};
    if (!is_certain || !options_.has_check("timed")) return result_.notes.push_back(finding);
    finding.grade = Grade::correct;
    add_failure(result_, finding);
  }

  const CaseSpec& spec_;
  CaseResult& result_;
  const Options& options_;
  const Host& host_;
  Channel& channel_;
  check::Subject subject_;
  std::unique_ptr<timing::Device> device_;
  std::optional<check::Checker> checker_;
  Control control_;
  Grade at_stake_ = Grade::correct;
};

// Why the exception in flight stopped the case.
std::pair<Status, Finding> explain_exception() {
  try {
    throw;
  } catch (const check::Uncheckable& reason) {
    return {Status::skipped, {.check = "skipped", .message = reason.what()}};
  } catch (const c10::Error& error) {
    return {Status::error, {.check = "exception", .message = error.what_without_backtrace()}};
  } catch (const std::bad_alloc&) {
    return {Status::error, {.check = "exception", .message = "out of memory (std::bad_alloc)"}};
  } catch (const std::exception& error) {
    return {Status::error, {.check = "exception", .message = error.what()}};
  } catch (...) {
    return {Status::error,
            {.check = "exception", .message = "something other than a std::exception was thrown"}};
  }
}

}  // namespace

CaseResult run_case(const CaseSpec& spec, const Registry& registry, const Options& options, const Host& host,
                    Channel& channel) {
  CaseResult result = spec.empty_result();
  CaseRun run(spec, result, options, host, channel);
  std::optional<std::pair<Status, Finding>> stop;
  try {
    host.begin_case(spec);
    run.run(registry);
  } catch (...) {
    stop = explain_exception();
  }
  run.collect_verdict();
  result.status = Status::ok;
  if (stop) add_breakdown(result, stop->first, stop->second, run.at_stake());
  apply_requirement(result, options.required_of(spec.candidate));
  host.end_case(result);
  if (result.status != Status::ok) result.runs.clear();
  return result;
}

}  // namespace fusebench::worker
