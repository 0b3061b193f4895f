#include "kernels/plan/engines.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <stdexcept>

#include "kernels/plan/box_costs.h"
#include "kernels/plan/direct_costs.h"
#include "kernels/plan/layer_costs.h"
#include "kernels/plan/product_costs.h"

namespace fusebench::plan {
namespace {

namespace sm90 = cuda::sm90;

constexpr std::array<std::string_view, 9> kEngineNames{
    "auto",     "library",     "sm90_gemm", "sm90_split_gemm", "sm90_conv", "sm90_split_conv",
    "sm90_box", "cuda_direct", "cudnn"};
constexpr size_t kMostKeptChoices = 4096;
constexpr double kMostScratchPerArgumentByte = 1.5;
constexpr double kScratchAnyway = 1 << 16;

bool is_frugal(const sm90::ProductPlan& plan) {
  const LayerBytes bytes(plan.shape, plan.products);
  return static_cast<double>(scratch_layout(plan).end) <=
         kMostScratchPerArgumentByte * (bytes.x + bytes.weights) + kScratchAnyway;
}

std::optional<Choice> plan_streaming(const LayerStep& step, const Gpu& gpu) {
  std::optional<Choice> best;
  for (const auto& plan : product_plans({*step.product, step.products}, gpu.multiprocessors)) {
    const double us = product_us(plan, {static_cast<double>(step.tail_instructions)}, gpu.multiprocessors);
    if (!best || std::pair(!is_frugal(plan), us) < std::pair(!is_frugal(*best->product), best->us))
      best = {.engine = Engine::Gemm, .product = plan, .us = us};
  }
  return best;
}

std::optional<Choice> plan_boxes(const LayerStep& step, const Gpu& gpu) {
  const BoxWork work{.instructions = static_cast<double>(step.tail_instructions)};
  const auto time_of = [&](const sm90::BoxPlan& plan) { return box_us(plan, work, gpu.multiprocessors); };
  const std::vector<sm90::BoxPlan> plans = box_plans_for(step, gpu);
  if (plans.empty()) return {};
  auto best = std::make_shared<const sm90::BoxPlan>(std::ranges::min(plans, {}, time_of));
  return Choice{.engine = Engine::Box, .box = best, .us = time_of(*best)};
}

std::optional<Choice> plan_direct(const LayerStep& step, const Gpu& gpu) {
  if (!gpu.specialises || step.is_linear || element_bytes(step.products) != 4) return {};
  const auto plan = cuda::direct::plan_convolution(*step.product);
  if (!plan) return {};
  return Choice{.engine = Engine::Direct,
                .direct = plan,
                .us = direct_us(*plan, step.tail_instructions, gpu.multiprocessors)};
}

// Beside its time, an engine that nobody asked for must keep the ops' promises of memory and of accuracy.
bool may_be_chosen(const Choice& choice, const LayerStep& step) {
  // With fewer terms FP32's own error is below that of splitting.
  constexpr int kLeastSplitDepth = 256;
  constexpr int kLeastPackedSplitDepth = 64;
  // For so few the library is exact although TF32 is allowed, and as fast.
  constexpr int kMostExactRows = 4;
  if (choice.box || choice.engine == Engine::Cudnn) return true;
  if (choice.convolution) return convolution_pays(*step.convolution, step.products);
  if (!choice.product) return step.product->in_channels >= kLeastSplitDepth;
  const bool is_exact_in_library =
      (step.products == sm90::Products::Split && step.product->in_channels < kLeastPackedSplitDepth) ||
      (step.products == sm90::Products::Tf32 && step.product->batch <= kMostExactRows);
  return is_frugal(*choice.product) && !(step.is_linear && is_exact_in_library);
}

Choice fastest(const LayerStep& step, const Gpu& gpu) {
  // Where the convolution engine pays it has beaten the library, and mostly the others' estimates too.
  constexpr double kShareToBeatIt = 0.7;
  Choice best{.us = step.product ? library_us(step, gpu.multiprocessors) : INFINITY};
  for (const Engine engine : {Engine::Convolution, Engine::SplitConvolution, Engine::SplitGemm, Engine::Gemm,
                              Engine::Box, Engine::Cudnn}) {
    const std::optional<Choice> choice = plan_for(engine, step, gpu);
    const double to_beat = best.us * (best.engine == Engine::Convolution ? kShareToBeatIt : 1);
    if (choice && may_be_chosen(*choice, step) && (choice->convolution || choice->us < to_beat))
      best = *choice;
  }
  // It is exact where TF32 is allowed, which is worth a little time.
  constexpr double kPriceOfExactness = 1.1;
  const std::optional<Choice> direct = plan_for(Engine::Direct, step, gpu);
  const double to_beat = best.us * (step.products == sm90::Products::Tf32 ? kPriceOfExactness : 1);
  return direct && direct->us < to_beat ? *direct : best;
}

std::vector<int64_t> key_of(const LayerStep& step, const Gpu& gpu, Engine wanted) {
  std::vector<int64_t> key;
  key.reserve(64);
  const auto add = [&](auto... values) { (key.push_back(static_cast<int64_t>(values)), ...); };
  add(wanted, gpu.architecture, gpu.multiprocessors, gpu.specialises, step.products, step.is_linear,
      step.saves_a_pass, step.tail_instructions, step.suits_cudnn);
  if (const auto& s = step.product) {
    add(s->batch, s->in_channels, s->out_channels, s->x_batch_stride, s->x_channel_stride,
        s->weight_out_stride, s->weight_in_stride, s->planar_output, s->x_aligned, s->weight_aligned);
    for (const sm90::Axis& a : s->axes)
      add(a.size, a.out, a.kernel, a.stride, a.padding, a.dilation, a.x_stride, a.weight_stride, a.spread);
  }
  if (const auto& s = step.convolution) {
    add(s->transposed, s->batch, s->in_channels, s->height, s->width, s->out_channels, s->out_height,
        s->out_width, s->kernel_height, s->kernel_width, s->pad_height, s->pad_width);
  }
  return key;
}

}  // namespace

std::string_view name_of(Engine engine) { return kEngineNames.at(static_cast<size_t>(engine)); }

Engine parse_engine(std::string_view name) {
  const auto* found = std::ranges::find(kEngineNames, name);
  if (found != kEngineNames.end()) return static_cast<Engine>(found - kEngineNames.begin());
  throw std::invalid_argument(
      fmt::format("engine must be one of {}, not \"{}\"", fmt::join(kEngineNames, ", "), name));
}

std::vector<sm90::BoxPlan> box_plans_for(const LayerStep& step, const Gpu& gpu) {
  const bool takes_it = gpu.architecture / 10 == 9 && gpu.specialises && !step.is_linear && step.product &&
                        step.product->planar_output;
  return takes_it ? box_plans(*step.product, step.products) : std::vector<sm90::BoxPlan>{};
}

std::vector<Choice> hosts_of_sinks(const LayerStep& step, const Gpu& gpu, Engine wanted) {
  std::vector<Choice> hosts;
  if (!step.is_linear || !plan_for(Engine::Gemm, step, gpu)) return hosts;
  if (const std::optional<Choice> split = plan_for(Engine::SplitGemm, step, gpu)) hosts.push_back(*split);
  for (const auto& plan : product_plans({*step.product, step.products}, gpu.multiprocessors)) {
    const bool has_padded_rows = plan.pitch.value > 1;
    if (!has_padded_rows) hosts.push_back({.engine = Engine::Gemm, .product = plan});
  }
  std::erase_if(hosts, [&](const Choice& host) {
    return wanted == Engine::Auto ? !may_be_chosen(host, step) : host.engine != wanted;
  });
  return hosts;
}

double us_with_sink(const Choice& host, const LayerStep& step, const TailWork& sink, const Gpu& gpu) {
  // Against a sweep that finds the result in L2, a sink that seems level is not.
  constexpr double kDoubt = 1.02;
  const TailWork added{sink.instructions - step.tail_instructions, sink.written_share};
  return kDoubt * (host.product ? product_us(*host.product, sink, gpu.multiprocessors)
                                : split_gemm_us(*step.product, gpu.multiprocessors, added));
}

std::optional<Choice> plan_for(Engine engine, const LayerStep& step, const Gpu& gpu) {
  if (engine == Engine::Library) return Choice{};
  if (gpu.architecture / 10 != 9) return {};
  if (engine == Engine::Box) return plan_boxes(step, gpu);
  if (engine == Engine::Cudnn && step.suits_cudnn && step.product &&
      has_cudnn_costs(*step.product, step.products))
    return Choice{.engine = engine, .us = cudnn_us(*step.product, gpu.multiprocessors)};
  const bool splits = step.products == sm90::Products::Split;
  // A tail cannot tell the pixels of a single channel apart as these engines number them.
  const bool has_channels = step.product && step.product->out_channels > 1;
  if (engine == Engine::Gemm && has_channels && gpu.specialises) return plan_streaming(step, gpu);
  if (engine == Engine::Direct && has_channels) return plan_direct(step, gpu);
  if (engine == Engine::SplitGemm && step.product && step.is_linear && splits)
    return Choice{.engine = engine, .us = split_gemm_us(*step.product, gpu.multiprocessors)};
  if (engine != (splits ? Engine::SplitConvolution : Engine::Convolution) || !step.convolution) return {};
  const auto plan = plan_convolution(*step.convolution, step.products);
  if (!plan) return {};
  return Choice{.engine = engine, .convolution = plan, .us = convolution_us(*plan, step.products)};
}

// Remembered, because searching takes longer than a small layer does.
Choice choose_engine(const LayerStep& step, const Gpu& gpu, Engine wanted) {
  if (wanted == Engine::Library || (wanted == Engine::Auto && gpu.architecture == 0)) return {};
  thread_local std::map<std::vector<int64_t>, Choice> kept;
  std::vector<int64_t> key = key_of(step, gpu, wanted);
  if (const auto found = kept.find(key); found != kept.end()) return found->second;
  const std::optional<Choice> choice =
      wanted == Engine::Auto ? fastest(step, gpu) : plan_for(wanted, step, gpu);
  if (!choice) {
    throw std::invalid_argument(
        fmt::format("the engine {} does not take this layer, with these sizes, this layout and this "
                    "precision, on this device",
                    name_of(wanted)));
  }
  if (kept.size() == kMostKeptChoices) kept.clear();
  return kept[std::move(key)] = *choice;
}

}  // namespace fusebench::plan
