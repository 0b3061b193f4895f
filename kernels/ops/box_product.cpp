#include "kernels/ops/box_product.h"

#include <algorithm>
#include <map>

#include "kernels/ops/cuda_engines.h"

namespace fusebench::ops {
namespace {

struct PlannedSink {
  epilogue::Expression tail;
  std::vector<plan::TensorLayout> operands;
  plan::TensorLayout result;
  plan::BoxLaunch launch;
  cuda::KernelName kernel;
};

// Remembered, because planning it takes longer than a small layer does.
const PlannedSink& sink_for(const std::shared_ptr<const cuda::sm90::BoxPlan>& plan,
                            const epilogue::Expression& tail, const std::vector<plan::TensorLayout>& operands,
                            const plan::TensorLayout& result) {
  constexpr size_t kMostKeptSinks = 256;
  thread_local std::multimap<std::shared_ptr<const cuda::sm90::BoxPlan>, PlannedSink> kept;
  const auto [first, last] = kept.equal_range(plan);
  const auto found = std::find_if(first, last, [&](const auto& entry) {
    return entry.second.tail == tail && entry.second.operands == operands && entry.second.result == result;
  });
  if (found != last) return found->second;
  if (kept.size() == kMostKeptSinks) kept.clear();
  const plan::LayerTail layer = plan::layer_tail(tail, operands, 1, result, 0);
  const plan::BoxLaunch launch{*plan, plan::plan_sink(*plan, layer, /*stores=*/true).value().sink};
  return kept
      .emplace(plan, PlannedSink{tail, operands, result, launch, cuda::box_kernel(*plan, launch.sink)})
      ->second;
}

}  // namespace

void box_product(const std::shared_ptr<const cuda::sm90::BoxPlan>& plan, const plan::Region& region,
                 const RegionTensors& tensors, bool has_tail, const at::Tensor& product) {
  static const epilogue::Expression no_tail{.inputs = 1, .outputs = {epilogue::input_ref(0)}};
  Tensors operands = has_tail ? tensors.operands : Tensors{};
  std::vector<plan::TensorLayout> layouts;
  std::vector<void*> addresses{product.mutable_data_ptr()};
  for (at::Tensor& operand : operands) {
    check_fits(operand, product.sizes());
    layouts.push_back(layout_of(operand = operand.contiguous()));
    addresses.push_back(const_cast<void*>(operand.const_data_ptr()));
  }
  const PlannedSink& sink = sink_for(plan, has_tail ? region.tail : no_tail, layouts, layout_of(product));
  run_box(sink.launch, sink.kernel, addresses, tensors);
}

}  // namespace fusebench::ops
