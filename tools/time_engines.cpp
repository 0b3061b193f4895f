#include "tools/time_engines.h"

#include <ATen/core/Tensor.h>
#include <ATen/ops/cudnn_convolution_relu.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/randn.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <thread>

#include "kernels/cuda/compiler.h"
#include "kernels/cuda/direct.h"
#include "kernels/cuda/sm90_box.h"
#include "kernels/cuda/sm90_product.h"

namespace fusebench::plan {
namespace {

class Event {
 public:
  Event() { cuda::check(cudaEventCreate(&event_), "making an event"); }
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;
  ~Event() { cudaEventDestroy(event_); }

  void record() { cuda::check(cudaEventRecord(event_), "recording an event"); }

  double us_since(const Event& start) {
    float ms = 0;
    cuda::check(cudaEventSynchronize(event_), "running the engine");
    cuda::check(cudaEventElapsedTime(&ms, start.event_, event_), "reading an event");
    return 1000.0 * ms;
  }

 private:
  cudaEvent_t event_ = nullptr;
};

at::Tensor device_bytes(int64_t count) { return at::empty({count}, at::device(at::kCUDA).dtype(at::kByte)); }

template <class Launch>
double median_us(const Launch& launch) {
  const at::Tensor flush = device_bytes(int64_t{1} << 28);
  const cuda::Target target{nullptr,
                            cuda::attribute_of(flush.device().index(), cudaDevAttrMultiProcessorCount)};
  Event start, end;
  std::array<double, 7> times{};
  for (double& us : times) {
    flush.zero_();
    start.record();
    launch(target);
    end.record();
    us = end.us_since(start);
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace

double time_product(const cuda::sm90::ProductPlan& plan, bool has_slow_tail) {
  const cuda::sm90::ProductShape& shape = plan.shape;
  const auto options =
      at::device(at::kCUDA).dtype(element_bytes(plan.products) == 2 ? at::kBFloat16 : at::kFloat);
  const at::Tensor x = at::randn({shape.batch, shape.x_batch_stride}, options);
  const at::Tensor weight = at::randn({shape.out_channels, shape.weight_out_stride}, options);
  const at::Tensor bias = at::randn({shape.out_channels}, options);
  const at::Tensor output = at::empty({shape.batch, shape.out_pixels(), shape.out_channels}, options);
  const at::Tensor scratch = device_bytes(scratch_layout(plan).end);
  const epilogue::Epilogue tail{{.bias = bias.const_data_ptr()}, {1, {{last_stage(has_slow_tail)}}}};
  const cuda::sm90::Product product{plan,
                                    x.const_data_ptr(),
                                    weight.const_data_ptr(),
                                    output.mutable_data_ptr(),
                                    static_cast<char*>(scratch.mutable_data_ptr()),
                                    {.epilogue = tail}};
  return median_us([&](const cuda::Target& target) { run(product, target); });
}

double time_direct(const cuda::direct::Plan& plan) {
  const cuda::sm90::ProductShape& shape = plan.shape;
  const at::Tensor x = at::randn({shape.batch, shape.x_batch_stride}, at::device(at::kCUDA));
  const at::Tensor weight = at::randn({shape.out_channels, shape.weight_out_stride}, x.options());
  const at::Tensor output = at::empty({plan.pixels, shape.out_channels}, x.options());
  const epilogue::Epilogue tail{{.bias = weight.const_data_ptr()}, {1, {{last_stage(false)}}}};
  return median_us([&](const cuda::Target& target) {
    run(plan, x.const_data_ptr(), weight.const_data_ptr(), output.mutable_data_ptr(), {.epilogue = tail},
        target.stream);
  });
}

double time_cudnn(const FitLayer& layer) {
  const auto drawn = [&](int64_t count, int64_t side) {
    return at::randn({count, side, side, layer.in_channels}, at::device(at::kCUDA).dtype(at::kBFloat16))
        .permute({0, 3, 1, 2});
  };
  const at::Tensor x = drawn(layer.batch, layer.size), weight = drawn(layer.out_channels, layer.kernel);
  const at::Tensor bias = at::randn({layer.out_channels}, x.options());
  return median_us([&](const cuda::Target&) {
    at::cudnn_convolution_relu(x, weight, bias, {layer.stride, layer.stride}, {layer.padding, layer.padding},
                               {1, 1}, 1);
  });
}

double time_box(const BoxTrial& trial) {
  const cuda::sm90::ProductShape& shape = trial.plan.shape;
  const at::Tensor x = at::randn({shape.batch, shape.x_batch_stride}, at::device(at::kCUDA));
  const at::Tensor weight = at::randn({shape.out_channels, shape.weight_out_stride}, x.options());
  const at::Tensor output = at::empty({shape.batch, shape.out_pixels(), shape.out_channels}, x.options());
  const at::Tensor results = device_bytes(static_cast<int64_t>(trial.work.other_bytes) + 1);
  const at::Tensor scratch = device_bytes(trial.plan.scratch_bytes());
  const std::array addresses{output.mutable_data_ptr(), results.mutable_data_ptr()};
  const cuda::KernelName kernel = cuda::box_kernel(trial.plan, trial.sink.sink);
  const cuda::sm90::BoxCall call{trial.plan,
                                 trial.sink.sink,
                                 kernel,
                                 addresses,
                                 x.const_data_ptr(),
                                 weight.const_data_ptr(),
                                 weight.const_data_ptr(),
                                 scratch.mutable_data_ptr()};
  return median_us([&](const cuda::Target& target) { run(call, target); });
}

void compile_ahead(const std::vector<BoxTrial>& trials) {
  std::atomic<size_t> next = 0;
  std::vector<std::jthread> threads(std::thread::hardware_concurrency());
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (size_t i = next++; i < trials.size(); i = next++)
        cuda::compile_or_load(cuda::box_kernel(trials[i].plan, trials[i].sink.sink), 90,
                              cuda::cache_folder());
    });
  }
}

}  // namespace fusebench::plan
