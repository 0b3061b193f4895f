// A plug-in for measuring the gate. It adds the candidate "slowed": "fused", and then extra work that costs
// the share $FUSEBENCH_EXTRA_WORK of its time.
#include <ATen/ops/sin.h>
#include <ATen/ops/zeros.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <fstream>

#include "bench/worker/plugin.h"

namespace fusebench {
namespace {

constexpr int kCalibrationSteps = 3;

double wanted_share() {
  const char* setting = std::getenv("FUSEBENCH_EXTRA_WORK");
  return std::stod(setting != nullptr ? setting : "0.1");
}

// On a GPU a pointwise model computes that share of its rows twice, which needs no calibration. On a CPU the
// second call would cost far more than its share.
Forward repeating_rows(Forward fused, Forward on_cpu) {
  return [fused = std::move(fused), on_cpu = std::move(on_cpu),
          share = wanted_share()](const Tensors& arguments) {
    const at::Tensor& x = arguments.front();
    if (x.is_cpu()) return on_cpu(arguments);
    Tensors outputs = fused(arguments);
    fused({x.narrow(0, 0, std::llround(share * static_cast<double>(x.size(0))))});
    return outputs;
  };
}

at::Tensor make_scratch(double length, const Tensors& arguments) {
  return at::zeros({static_cast<int64_t>(length)}, arguments.front().options().dtype(at::kFloat));
}

double seconds(const at::Tensor& on_device, auto work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  (void)on_device.narrow(0, 0, 1).cpu();  // waits for a GPU
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double middle(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

// A product's time is not in proportion to its rows, so it gets a pass over a scratch tensor. The first
// process finds the pass's length and leaves it in the current folder, so that every later one does the same
// work, as a real regression would.
class Slowed {
 public:
  Slowed(Forward fused, std::string length_file)
      : fused_(std::move(fused)), length_file_(std::move(length_file)) {}

  Tensors operator()(const Tensors& arguments) {
    if (!scratch_.defined()) scratch_ = make_scratch(length(arguments), arguments);
    return call(arguments, scratch_);
  }

 private:
  Tensors call(const Tensors& arguments, at::Tensor& scratch) const {
    Tensors outputs = fused_(arguments);
    at::sin_(scratch);
    return outputs;
  }

  // A CPU is too noisy for a difference of two times, so there the pass is timed alone.
  [[nodiscard]] double share_on_cpu(const Tensors& arguments, at::Tensor& scratch) const {
    std::vector<double> shares;
    for (int i = 0; i < 60; ++i) {
      const double plain = seconds(scratch, [&] { fused_(arguments); });
      shares.push_back(seconds(scratch, [&] { at::sin_(scratch); }) / plain);
    }
    return middle(shares);
  }

  // Timed alone, a GPU's pass would include a launch that the call before it hides.
  [[nodiscard]] double share_on_gpu(const Tensors& arguments, at::Tensor& scratch) const {
    std::vector<double> shares;
    for (int i = 0; i < 11; ++i) {
      const double plain = seconds(scratch, [&] { fused_(arguments); });
      shares.push_back(seconds(scratch, [&] { call(arguments, scratch); }) / plain - 1);
    }
    return middle(shares);
  }

  [[nodiscard]] double length(const Tensors& arguments) const {
    const bool on_cpu = arguments.front().is_cpu();
    double length = on_cpu ? 1e6 : 1e7;
    if (std::ifstream(length_file_) >> length) return length;
    const double wanted = wanted_share();
    for (int step = 0; step < kCalibrationSteps; ++step) {
      at::Tensor scratch = make_scratch(length, arguments);
      const double share = on_cpu ? share_on_cpu(arguments, scratch) : share_on_gpu(arguments, scratch);
      length *= wanted / std::max(share, wanted / 8);
    }
    std::ofstream(length_file_) << length;
    return length;
  }

  Forward fused_;
  std::string length_file_;
  at::Tensor scratch_;
};

}  // namespace
}  // namespace fusebench

FUSEBENCH_PLUGIN(registry) {
  for (const char* model : {"hardtanh", "conv_transpose_subtract_tanh", "linear_relu_divide"}) {
    fusebench::Candidate candidate = registry.candidate(model, "fused");
    candidate.name = "slowed";
    candidate.prepare =
        [model, prepare = candidate.prepare](const fusebench::Problem& problem) -> fusebench::Forward {
      fusebench::Forward slowed = fusebench::Slowed(prepare(problem), std::string(model) + ".length");
      return problem.flops == 0 ? fusebench::repeating_rows(prepare(problem), slowed) : slowed;
    };
    registry.add(candidate);
  }
}
