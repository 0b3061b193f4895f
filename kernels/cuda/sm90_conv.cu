// Launches sm90_conv_pack.cuh and sm90_conv.cuh.
#include <algorithm>
#include <cmath>

#include "kernels/cuda/sm90_conv.cuh"
#include "kernels/cuda/sm90_conv.h"
#include "kernels/cuda/sm90_conv_pack.cuh"
#include "kernels/cuda/specialise.h"

namespace fusebench::cuda::sm90 {
namespace {

template <Products kProducts>
void launch(const Conv& conv, void* scratch, const Target& target) {
  using Traits = ConvTraits<kProducts>;
  using Element = typename Traits::Element;
  const ConvPlan& plan = conv.plan;
  // Each wide term is off by at most 2^-25 * 2^15; their sum is to stay below the precision's own error.
  const float terms = static_cast<float>(plan.taps_down * plan.taps_across * plan.in_channels);
  ConvArguments<Element> args{
      .plan = plan,
      .x = static_cast<const Element*>(conv.x),
      .weight = static_cast<const Element*>(conv.weight),
      .packed_weights = static_cast<unsigned char*>(scratch),
      .counts = reinterpret_cast<WorkCount*>(static_cast<char*>(scratch) + packed_bytes(plan)),
      .output = static_cast<Element*>(conv.output),
      .doubt_below = std::sqrt(terms) * (Traits::kSplit ? 0x1p12F : 2.0F),
      .channel = conv.finish.epilogue.channel,
      .chain = conv.finish.epilogue.chain.to<float>()};
  pack_weights<kProducts><<<plan.blocks * kBlockRows, kPackThreads, 0, target.stream>>>(args);
  check_launch("packing convolution weights");

  auto* const kernel = plan.transposed ? convolve<kProducts, true, 1, InterpretedChain>
                                       : convolve<kProducts, false, 1, InterpretedChain>;
  const dim3 grid(plan.groups(), std::clamp(target.multiprocessors / plan.groups(), 1, plan.tiles));
  const Launch launch{grid, Traits::kThreads, static_cast<size_t>(shared_bytes(plan, kProducts)),
                      target.stream, /*overlapped=*/true};
  if (!conv.finish.specialise) return launch_prebuilt(kernel, launch, args);
  if (conv.finish.tail != nullptr) args.tail.fill(*conv.finish.tail);
  launch_specialised(convolution_kernel(kProducts, plan, conv.finish), launch, &args);
}

}  // namespace

void run(const Conv& conv, Products products, void* scratch, const Target& target) {
  switch (products) {
    case Products::Float16:
      return launch<Products::Float16>(conv, scratch, target);
    case Products::BFloat16:
      return launch<Products::BFloat16>(conv, scratch, target);
    case Products::Split:
      return launch<Products::Split>(conv, scratch, target);
    case Products::Tf32:
      return launch<Products::Tf32>(conv, scratch, target);
  }
}

}  // namespace fusebench::cuda::sm90
