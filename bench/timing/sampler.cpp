#include "bench/timing/sampler.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <string>

#include "bench/timing/stopwatch.h"
#include "reports/statistics.h"

namespace fusebench::timing {
namespace {

constexpr int64_t kLeastWarmUpPairs = 2;
constexpr int64_t kLeastPairs = 6;
constexpr int64_t kLeastQueuedPairs = 2;  // only a long call has so few, and its device time is no news
constexpr int64_t kLeastPairsForAnInterval = 10;
constexpr double kMostPairsPerSecond = 400;  // more would only swell the report
constexpr double kDeviceTimeShare = 0.15;    // of the budget, on a GPU
constexpr int64_t kMostRetakes = 10;         // a card that is always hot must still finish
constexpr double kOtherStreamMs = 0.01;      // above the jitter of a synchronisation
constexpr double kMostHeadStartMs = 5;
constexpr double kMostStarvedShare = 0.1;

using Pair = Sides<Sample>;

// Nanoseconds are finer than any timer here, and keep the report short.
double rounded(double ms) { return std::max(std::round(ms * 1e6), 1.0) / 1e6; }

template <class Items, class Figure>
double median_over(const Items& items, Figure figure) {
  std::vector<double> values(items.size());
  std::ranges::transform(items, values.begin(), figure);
  return median(std::move(values));
}

class Sampler {
 public:
  Sampler(Device& device, const Contest& contest, double interval)
      : device_(device), contest_(contest), interval_(interval) {}

  Measurement measure(const Budget& budget) {
    const bool on_gpu = device_.torch_device().is_cuda();
    device_.clocks();  // the first reading is slow
    const Stopwatch warm_up;
    for (int64_t i = 0; i < kLeastWarmUpPairs || warm_up.seconds() < budget.warm_up_seconds; ++i)
      take_pair(i, 0);

    const double share = on_gpu ? 1 - kDeviceTimeShare : 1;
    const Stopwatch sampling;
    const double starved = device_.starved_seconds();
    const auto pairs = take_pairs(share * budget.seconds, budget.pairs, 0);
    if (device_.starved_seconds() - starved > kMostStarvedShare * sampling.seconds()) {
      note("load", "other work kept the threads off their cores, so these times say little");
    }
    const bool other_stream = has_other_stream(pairs);
    Run& run = result_.run;
    append(pairs, other_stream ? &Sample::drained_ms : &Sample::ms, run.reference_ms, run.candidate_ms);
    if (other_stream) {
      note("stream",
           "work on another stream, or another process's, outlasted the current stream, so both sides are "
           "timed until the GPU is idle");
    } else if (on_gpu) {
      const auto queued = take_pairs(kDeviceTimeShare * budget.seconds, budget.pairs, head_start_for(pairs));
      append(queued, &Sample::ms, run.reference_device_ms, run.candidate_device_ms);
    }
    describe_conditions();
    return result_;
  }

 private:
  Sample take(bool candidate, double head_start_ms) {
    claimed_cache_ = device_.release_cache() || claimed_cache_;
    contest_.before_call();
    Sample sample = device_.time(candidate ? contest_.candidate : contest_.reference, head_start_ms);
    if (candidate) contest_.after_candidate(sample.outputs);
    sample.outputs.clear();
    return sample;
  }

  Pair take_pair(int64_t index, double head_start_ms) {
    Pair pair;
    for (const bool candidate : {index % 2 == 1, index % 2 == 0}) {
      (candidate ? pair.candidate : pair.reference) = take(candidate, head_start_ms);
    }
    return pair;
  }

  // Whether the pair just taken is to be kept.
  bool accept_clocks() {
    const auto clocks = device_.clocks();
    if (!clocks) return true;
    reasons_.insert(clocks->throttle_reasons.begin(), clocks->throttle_reasons.end());
    if (clocks->disturbed && result_.run.retaken < kMostRetakes) {
      ++result_.run.retaken;
      return false;
    }
    kept_clocks_.push_back(*clocks);
    return true;
  }

  bool is_within_interval(const std::vector<Pair>& pairs) const {
    if (interval_ == 0 || std::ssize(pairs) < kLeastPairsForAnInterval) return false;
    std::vector<double> ratios(pairs.size());
    std::ranges::transform(pairs, ratios.begin(),
                           [](const Pair& pair) { return std::log(pair.reference.ms / pair.candidate.ms); });
    const Estimate log = estimate_median(ratios, /*tail=*/0.025);
    return std::max(log.high - log.value, log.value - log.low) <= std::log1p(interval_);
  }

  std::vector<Pair> take_pairs(double seconds, int64_t exactly, double head_start_ms) {
    const double most = kMostPairsPerSecond * std::max(seconds, 0.1);
    const Stopwatch watch;
    std::vector<Pair> pairs;
    const auto enough = [&](int64_t count) {
      if (exactly > 0) return count == exactly;
      return count >= (head_start_ms > 0 ? kLeastQueuedPairs : kLeastPairs) && count % 2 == 0 &&
             (watch.seconds() >= seconds || static_cast<double>(count) >= most || is_within_interval(pairs));
    };
    while (!enough(std::ssize(pairs))) {
      Pair pair = take_pair(std::ssize(pairs), head_start_ms);
      if (accept_clocks()) pairs.push_back(std::move(pair));
    }
    return pairs;
  }

  // Waiting for the whole device costs a few microseconds, which would dilute the speedup of a short kernel.
  // So that wait is counted only where one side makes it longer than the other does.
  static bool has_other_stream(const std::vector<Pair>& pairs) {
    const auto tail = [](const Sample& sample) { return sample.drained_ms - sample.ms; };
    const auto excess = [&](const Pair& pair) { return tail(pair.candidate) - tail(pair.reference); };
    return std::abs(median_over(pairs, excess)) > kOtherStreamMs;
  }

  static double head_start_for(const std::vector<Pair>& pairs) {
    const auto slower = [](const Pair& pair) {
      return std::max(pair.reference.host_ms, pair.candidate.host_ms);
    };
    return std::min(0.1 + 2 * median_over(pairs, slower), kMostHeadStartMs);
  }

  static void append(const std::vector<Pair>& pairs, double Sample::*time, std::vector<double>& reference,
                     std::vector<double>& candidate) {
    for (const Pair& pair : pairs) {
      reference.push_back(rounded(pair.reference.*time));
      candidate.push_back(rounded(pair.candidate.*time));
    }
  }

  void describe_conditions() {
    Run& run = result_.run;
    if (claimed_cache_)
      note("cache", "a persisting L2 window was set; it was removed before every timed call");
    if (kept_clocks_.empty()) return;
    run.sm_clock_mhz = median_over(kept_clocks_, &Clocks::sm_mhz);
    run.memory_clock_mhz = median_over(kept_clocks_, &Clocks::memory_mhz);
    run.throttle_reasons.assign(reasons_.begin(), reasons_.end());
    if (run.retaken == 0) return;
    const auto kept = std::ranges::count_if(kept_clocks_, &Clocks::disturbed);
    note("clocks", std::to_string(run.retaken) +
                       " pairs were retaken because the GPU slowed its clocks, and " + std::to_string(kept) +
                       " such pairs were kept");
  }

  void note(const char* check, std::string message) {
    result_.notes.push_back({.check = check, .message = std::move(message)});
  }

  Device& device_;
  const Contest& contest_;
  double interval_;
  Measurement result_;
  std::vector<Clocks> kept_clocks_;
  std::set<std::string> reasons_;
  bool claimed_cache_ = false;
};

}  // namespace

Measurement sample_pairs(Device& device, const Contest& contest, const Budget& budget) {
  return Sampler(device, contest, budget.interval).measure(budget);
}

}  // namespace fusebench::timing
