// A plug-in for measuring the gate. It adds the candidate "slowed": "fused", and then a pass over a scratch
// tensor that costs the share $FUSEBENCH_EXTRA_WORK of its time. The first process finds the pass's length
// and leaves it in the current folder, so that every later one does the same work, as a real regression
// would.
#include <ATen/ops/sin.h>
#include <ATen/ops/zeros.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <fstream>

#include "bench/worker/plugin.h"

namespace fusebench {
namespace {

constexpr int64_t kTrialLength = int64_t{1} << 18;

class Slowed {
 public:
  Slowed(Forward fused, std::string length_file)
      : fused_(std::move(fused)), length_file_(std::move(length_file)) {}

  Tensors operator()(const Tensors& arguments) {
    if (!scratch_.defined()) scratch_ = make_scratch(length(arguments), arguments);
    return call(arguments, scratch_);
  }

 private:
  static at::Tensor make_scratch(int64_t length, const Tensors& arguments) {
    return at::zeros({length}, arguments.front().options().dtype(at::kFloat));
  }

  [[nodiscard]] Tensors call(const Tensors& arguments, at::Tensor& scratch) const {
    Tensors outputs = fused_(arguments);
    at::sin_(scratch);
    return outputs;
  }

  // How much longer a call takes with a pass of this length: the median over many pairs.
  [[nodiscard]] double measured_share(int64_t length, const Tensors& arguments) const {
    at::Tensor scratch = make_scratch(length, arguments);
    at::Tensor none = make_scratch(0, arguments);
    const auto seconds = [&](at::Tensor& pass) {
      const auto start = std::chrono::steady_clock::now();
      (void)call(arguments, pass);
      (void)scratch.narrow(0, 0, 1).cpu();  // waits for a GPU
      return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    };
    std::vector<double> shares;
    for (double spent = 0; spent < (scratch.is_cpu() ? 4 : 0.4) || shares.size() < 9;) {
      const double plain = seconds(none);
      shares.push_back(seconds(scratch) / plain - 1);
      spent += 2 * plain;
    }
    std::ranges::sort(shares);
    return shares[shares.size() / 2];
  }

  [[nodiscard]] int64_t length(const Tensors& arguments) const {
    int64_t length = kTrialLength;
    if (std::ifstream(length_file_) >> length) return length;
    const char* setting = std::getenv("FUSEBENCH_EXTRA_WORK");
    const double wanted = std::stod(setting != nullptr ? setting : "0.1");
    for (int step = 0; step < 5; ++step) {
      const double share = std::max(measured_share(length, arguments), wanted / 8);
      length = static_cast<int64_t>(static_cast<double>(length) * wanted / share);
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
    candidate.prepare = [model, prepare = candidate.prepare](const fusebench::Problem& problem) {
      return fusebench::Slowed(prepare(problem), std::string(model) + ".length");
    };
    registry.add(candidate);
  }
}
