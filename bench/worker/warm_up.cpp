#include "bench/worker/warm_up.h"

#include <ATen/ops/conv2d.h>
#include <ATen/ops/conv_transpose3d.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/ones.h>

#include "bench/check/checker.h"
#include "bench/timing/cache.h"
#include "bench/worker/machine.h"

namespace fusebench::worker {

// CUDA loads a kernel when it is first launched, so the way to load them all is to judge something.
void warm_up_gpu([[maybe_unused]] bool with_convolutions) {
#if FUSEBENCH_HAS_CUDA_RUNTIME
  if (why_no_cuda()) return;
  const auto prepare = [](const Problem&) -> Forward {
    return [](const Tensors& t) {
      const at::Tensor normalised = t[0].mul(t[0].pow(2).mean(-1, /*keepdim=*/true).add(1e-6).rsqrt());
      return Tensors{at::linear(normalised, t[1])};
    };
  };
  Problem problem{.arguments = {{"x", {16, 64}}, {"weight", {64, 64}, Role::parameter}}};
  const Model model{
      .name = "warm_up", .problem = [&](const Sizes&) { return problem; }, .reference = prepare};
  const check::Subject subject{model, {.prepare = prepare}, problem, c10::Device(c10::kCUDA, 0)};
  check::Checker(subject, {}).check();
  if (with_convolutions) {
    for (const auto dtype : {at::kFloat, at::kDouble}) {
      const at::Tensor ones = at::ones({16, 16, 3, 3, 3}, at::device(subject.device).dtype(dtype));
      at::conv2d(ones.flatten(3), ones.flatten(3));
      at::conv_transpose3d(ones, ones);
    }
  }
  const auto device = timing::open_cuda();
  timing::CacheState(*device, /*cold=*/true, {}).restore();
  device->clocks();
#endif
}

}  // namespace fusebench::worker
