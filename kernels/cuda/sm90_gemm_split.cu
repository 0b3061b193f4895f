// Launches sm90_gemm_split_rows.cuh and sm90_gemm_split.cuh.
#include <algorithm>

#include "kernels/cuda/sm90_gemm.h"
#include "kernels/cuda/sm90_gemm_split.cuh"
#include "kernels/cuda/sm90_gemm_split_rows.cuh"
#include "kernels/cuda/sm90_tensor_map.h"
#include "kernels/cuda/specialise.h"

namespace fusebench::cuda::sm90 {
namespace {

using namespace splitting;
using epilogue::round_up;

int64_t parts_bytes(const Gemm& gemm) {
  return 2 * gemm.batch * round_up(gemm.depth, kStep) * sizeof(__half);
}

// A second step doubles the error, which has to stay below cuBLAS's. That grows with the length of its sums,
// and it cuts them into parts where there are fewer than about 2^22. But our error is toward zero, and a
// later sum averages only cuBLAS's out.
int steps_per_product(const Gemm& gemm) {
  if (gemm.finish.is_summed) return 1;
  const double share = std::min(1.0, static_cast<double>(gemm.batch * gemm.features) * 0x1p-22);
  return static_cast<double>(gemm.depth) * share * share >= 4096 ? 2 : 1;
}

}  // namespace

int64_t split_scratch_bytes(const Gemm& gemm) {
  return parts_bytes(gemm) + round_up(gemm.batch, kTile) * sizeof(RowScale);
}

void run_split(const Gemm& gemm, void* scratch, const Target& target) {
  const SplitRows x{.parts = static_cast<__half*>(scratch),
                    .scales = reinterpret_cast<RowScale*>(static_cast<char*>(scratch) + parts_bytes(gemm)),
                    .padded_depth = round_up(gemm.depth, kStep)};
  auto* const split_x = gemm.depth > 2 * 4 * kSplitThreads ? split_rows<8> : split_rows<2>;
  split_x<<<static_cast<unsigned>(gemm.batch), kSplitThreads, 0, target.stream>>>(
      static_cast<const float*>(gemm.x), gemm.x_stride, gemm.depth, x);
  check_launch("splitting x");

  Arguments args{.weight_map = make_tensor_map(
                     {gemm.weight, Products::Split, gemm.features, gemm.depth, gemm.weight_stride, kTile}),
                 .x_map = make_tensor_map(
                     {x.parts, Products::Float16, 2 * gemm.batch, x.padded_depth, x.padded_depth, kTile}),
                 .tiles = {gemm.batch, gemm.features},
                 .x = static_cast<const float*>(gemm.x),
                 .weight = static_cast<const float*>(gemm.weight),
                 .x_scales = x.scales,
                 .output = static_cast<float*>(gemm.output),
                 .x_stride = gemm.x_stride,
                 .weight_stride = gemm.weight_stride,
                 .batch = static_cast<int>(gemm.batch),
                 .features = static_cast<int>(gemm.features),
                 .depth = static_cast<int>(gemm.depth),
                 .steps = static_cast<int>(x.padded_depth / kStep),
                 .steps_per_product = steps_per_product(gemm),
                 .channel = gemm.finish.epilogue.channel,
                 .chain = gemm.finish.epilogue.chain.to<float>()};
  auto* const kernel = splitting::gemm<InterpretedChain>;
  const Launch launch{args.tiles.blocks(target.multiprocessors), kThreads, sizeof(Shared), target.stream,
                      /*overlapped=*/true};
  if (!gemm.finish.specialise) return launch_prebuilt(kernel, launch, args);
  if (gemm.finish.tail != nullptr) args.tail.fill(*gemm.finish.tail);
  if (gemm.finish.sink != nullptr) return launch_with_sink(*gemm.finish.sink, launch, args);
  launch_specialised(split_gemm_kernel(gemm.finish), launch, &args);
}

}  // namespace fusebench::cuda::sm90
