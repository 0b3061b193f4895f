// Launches sm90_product.cuh.
#include <algorithm>

#include "kernels/cuda/sm90_product.h"
#include "kernels/cuda/sm90_product_state.cuh"
#include "kernels/cuda/sm90_tensor_map.h"
#include "kernels/cuda/specialise.h"

namespace fusebench::cuda::sm90 {
namespace {

Products operands_of(const ProductPlan& plan) { return plan.is_scaled ? Products::Float16 : plan.products; }

CUtensorMap map_of_x(const ProductPlan& plan, const void* x) {
  const int64_t parts = plan.x_parts();
  if (plan.tiling.feed == Feed::Planes) {
    return make_tensor_map({x, plan.products, plan.channels, plan.axes[2].size, plan.shape.x_channel_stride,
                            plan.step_channels, plan.tiling.step_bytes, plan.shape.batch, plan.batch_stride});
  }
  if (plan.is_matrix) {
    return make_tensor_map({x, operands_of(plan), parts * plan.rows, plan.channels, plan.axes[2].x_stride,
                            plan.loaded_rows, plan.tiling.step_bytes});
  }
  return make_images_map({x, operands_of(plan), parts * plan.shape.batch, plan.batch_stride, plan.channels,
                          plan.axes, plan.pitch.value, plan.loaded_rows, plan.tiling.step_bytes});
}

CUtensorMap map_of_weights(const ProductPlan& plan, const void* weights) {
  const ProductShape& shape = plan.shape;
  const int64_t length = plan.packs_weights ? plan.weight_row_length() : shape.taps() * shape.in_channels;
  const auto make = plan.output_order() == OutputOrder::Vectors ? make_shuffled_map : make_tensor_map;
  return make({weights, operands_of(plan), int64_t{plan.weight_parts()} * shape.out_channels, length,
               plan.packs_weights ? length : shape.weight_out_stride, plan.tiling.columns,
               plan.tiling.step_bytes});
}

}  // namespace

void run(const Product& product, const Target& target) {
  const ProductPlan& plan = product.plan;
  const ScratchLayout layout = scratch_layout(plan);
  char* const scratch = product.scratch;
  if (plan.tiling.parts > 1) {
    check(cudaMemsetAsync(scratch + layout.counters, 0, layout.end - layout.counters, target.stream),
          "clearing the counts of partial sums");
  }
  const bool has_packed = pack_operands(product, target);
  use_current_device();
  streaming::Arguments args{
      .x_map = map_of_x(plan, plan.packs_x() ? scratch + layout.x : product.x),
      .weight_map = map_of_weights(plan, plan.packs_weights ? scratch + layout.weights : product.weight),
      .plan = plan,
      .x = product.x,
      .weight = product.weight,
      .x_scales = reinterpret_cast<const PackedScale*>(scratch + layout.x_scales),
      .weight_scales = reinterpret_cast<const PackedScale*>(scratch + layout.weight_scales),
      .partial_sums = reinterpret_cast<float4*>(scratch + layout.partial_sums),
      .counters = reinterpret_cast<int*>(scratch + layout.counters),
      .output = product.output,
      .channel = product.finish.epilogue.channel,
      .chain = product.finish.epilogue.chain.to<float>()};
  if (product.finish.tail != nullptr) args.tail.fill(*product.finish.tail);
  const Launch launch{.grid = dim3(std::min(plan.tiles(), target.multiprocessors)),
                      .threads = streaming::kThreads,
                      .shared_bytes = static_cast<size_t>(shared_bytes(plan)),
                      .stream = target.stream,
                      .overlapped = has_packed};
  if (product.finish.sink != nullptr) return launch_with_sink(*product.finish.sink, launch, args);
  launch_specialised(product_kernel(plan, product.finish), launch, &args);
}

}  // namespace fusebench::cuda::sm90
