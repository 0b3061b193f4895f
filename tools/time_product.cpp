#include "tools/time_product.h"

#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/randn.h>

#include <algorithm>
#include <array>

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

}  // namespace

double time_product(const cuda::sm90::ProductPlan& plan, bool has_slow_tail) {
  constexpr int64_t kFlushBytes = int64_t{1} << 28;
  const cuda::sm90::ProductShape& shape = plan.shape;
  const auto options =
      at::device(at::kCUDA).dtype(element_bytes(plan.products) == 2 ? at::kBFloat16 : at::kFloat);
  const at::Tensor x = at::randn({shape.batch, shape.x_batch_stride}, options);
  const at::Tensor weight = at::randn({shape.out_channels, shape.weight_out_stride}, options);
  const at::Tensor bias = at::randn({shape.out_channels}, options);
  const at::Tensor output = at::empty({shape.batch, shape.out_pixels(), shape.out_channels}, options);
  const at::Tensor scratch = at::empty({scratch_layout(plan).end}, options.dtype(at::kByte));
  const at::Tensor flush = at::empty({kFlushBytes}, scratch.options());
  const epilogue::Epilogue tail{{.bias = bias.const_data_ptr()},
                                {1, {{has_slow_tail ? epilogue::Op::Gelu : epilogue::Op::Relu}}}};
  const cuda::sm90::Product product{plan,
                                    x.const_data_ptr(),
                                    weight.const_data_ptr(),
                                    output.mutable_data_ptr(),
                                    static_cast<char*>(scratch.mutable_data_ptr()),
                                    {.epilogue = tail}};
  const cuda::Target target{nullptr, cuda::attribute_of(x.device().index(), cudaDevAttrMultiProcessorCount)};
  Event start, end;
  std::array<double, 7> times{};
  for (double& us : times) {
    flush.zero_();
    start.record();
    run(product, target);
    end.record();
    us = end.us_since(start);
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace fusebench::plan
