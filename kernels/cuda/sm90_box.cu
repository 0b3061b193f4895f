// Packs the weights for sm90_box.cuh, and launches it.
#include <algorithm>

#include "kernels/cuda/sm90_box.h"
#include "kernels/cuda/sm90_ptx.cuh"
#include "kernels/cuda/specialise.h"

namespace fusebench::cuda::sm90 {
namespace {

constexpr int kPackThreads = 256;

// Packed, they are by tile of columns, tap, plane, column and channel within the plane.
struct Packing {
  const void* source;
  void* packed;
  WorkCount* work;
  int64_t out_stride, in_stride;
  int count, in_channels, out_channels, columns, planes, taps;
  int offsets[kMostBoxTaps][2];
};

template <class Element>
__global__ void __launch_bounds__(kPackThreads) pack_weights(const __grid_constant__ Packing args) {
  constexpr int kSlotChannels = 16 / sizeof(Element);
  let_next_kernel_start();
  const int index = blockIdx.x * kPackThreads + threadIdx.x;
  if (index == 0) args.work->taken = 0;
  if (index >= args.count) return;
  int rest = index;
  const auto take = [&](int count) {
    const int digit = rest % count;
    rest /= count;
    return digit;
  };
  const int in_slot = take(kSlotChannels);
  const int column = take(args.columns);
  const int plane = take(max(args.planes, 2));
  const int(&offsets)[2] = args.offsets[take(args.taps)];
  const bool pairs_taps = args.planes == 1;
  const int in = pairs_taps ? in_slot : plane * kSlotChannels + in_slot;
  const int out = rest * args.columns + column;
  float value = 0;
  if (in < args.in_channels && out < args.out_channels)
    value = static_cast<const Element*>(
        args.source)[out * args.out_stride + in * args.in_stride + offsets[plane % 2]];
  if constexpr (sizeof(Element) == sizeof(float)) value = __uint_as_float(rounded_to_tf32(value));
  // Halves, since a weight of zero would make NaN of an infinity.
  if (pairs_taps && offsets[0] == offsets[1] && fabsf(value) < INFINITY) {
    const float half = static_cast<Element>(value / 2);
    value = plane == 0 ? half : value - half;
  }
  static_cast<Element*>(args.packed)[index] = static_cast<Element>(value);
}

WorkCount* work_count_of(const BoxCall& call) {
  return reinterpret_cast<WorkCount*>(static_cast<char*>(call.scratch) + call.plan.packed_bytes());
}

void pack(const BoxCall& call, cudaStream_t stream) {
  const BoxPlan& plan = call.plan;
  Packing args{.source = call.weight,
               .packed = call.scratch,
               .work = work_count_of(call),
               .out_stride = plan.shape.weight_out_stride,
               .in_stride = plan.shape.weight_in_stride,
               .count = static_cast<int>(plan.packed_bytes() / element_bytes(plan.products)),
               .in_channels = plan.shape.in_channels,
               .out_channels = plan.shape.out_channels,
               .columns = plan.tiling.columns,
               .planes = plan.planes,
               .taps = static_cast<int>(plan.tap_weights.size())};
  for (int tap = 0; tap < args.taps; ++tap) std::copy_n(plan.tap_weights[tap].begin(), 2, args.offsets[tap]);
  void (*const kernel)(Packing) = plan.products == Products::Tf32      ? pack_weights<float>
                                  : plan.products == Products::Float16 ? pack_weights<__half>
                                                                       : pack_weights<__nv_bfloat16>;
  launch_prebuilt(kernel, {dim3(epilogue::ceil_div(args.count, kPackThreads)), kPackThreads, 0, stream},
                  args);
}

}  // namespace

void run(const BoxCall& call, const Target& target) {
  static_assert(sizeof(BoxArguments) <= 4096, "older drivers pass no more to a kernel");
  const BoxPlan& plan = call.plan;
  pack(call, target.stream);
  BoxArguments args{.geometry = plan.geometry,
                    .x = call.x,
                    .weights = call.scratch,
                    .bias = call.bias,
                    .count = work_count_of(call)};
  call.sink.stored.fill(args.stored, call.addresses);
  call.sink.before.fill(args.before, call.addresses);
  call.sink.outlet.fill(args.outlet, call.addresses);
  const int blocks = std::min(plan.geometry.boxes, plan.tiling.blocks_in_an_sm * target.multiprocessors);
  args.out_width = Divisor(plan.shape.axes[2].out);
  std::copy_n(call.sink.partials.begin(), 3, args.partials);
  launch_specialised(call.kernel,
                     {.grid = dim3(blocks),
                      .threads = plan.tiling.warpgroups * kWarpgroup,
                      .shared_bytes = static_cast<size_t>(plan.shared_bytes()),
                      .stream = target.stream,
                      .overlapped = true},
                     &args);
}

}  // namespace fusebench::cuda::sm90
