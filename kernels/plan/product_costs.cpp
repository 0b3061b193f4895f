#include "kernels/plan/product_costs.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

namespace fusebench::plan {
namespace {

using cuda::sm90::Feed;
using cuda::sm90::ProductPlan;
using cuda::sm90::Products;
using cuda::sm90::ProductTiling;

constexpr std::array<ProductTiling, 14> kTiles{{{1, 256},
                                                {2, 160},
                                                {2, 96},
                                                {2, 64},
                                                {1, 128},
                                                {1, 256, true},
                                                {2, 128, true},
                                                {2, 192, true},
                                                {4, 64, true},
                                                {4, 32, true},
                                                {2, 64, true},
                                                {1, 128, true},
                                                {1, 64, true},
                                                {1, 32, true}}};
// Split products keep three sets of sums.
constexpr std::array<ProductTiling, 8> kSplitTiles{
    {{1, 128}, {1, 96}, {2, 64}, {1, 64}, {2, 32}, {1, 128, true}, {1, 64, true}, {1, 32, true}}};
constexpr int kLeastLoadsOfAPart = 4;
// For packing rows that lie across memory. From a profile of linear_relu_divide's backward pass.
constexpr double kGatheredByteFactor = 4.5;

// Registers are what limits these.
bool fits(const ProductPlan& plan) {
  const ProductTiling& tiling = plan.tiling;
  const int sums = tiling.blocks * tiling.columns / 2;
  if (tiling.parts > 1) return sums <= 64 && tiling.feed != Feed::Planes;
  if (tiling.feed == Feed::Planes && plan.products == Products::Split)
    return sums <= 32 && tiling.blocks == 1;
  if (tiling.feed == Feed::Planes && plan.products == Products::Tf32)
    return sums <= 128 && tiling.blocks <= 2;
  return sums <= 160 || !(plan.is_scaled || plan.shape.planar_output);
}

bool is_sensible(const ProductPlan& plan, int multiprocessors) {
  const ProductTiling& tiling = plan.tiling;
  // Short steps pay only where long ones would be much padding.
  const bool is_narrow = plan.channels <= 96 && (plan.channels - 1) % 64 < 32 && plan.operand_bytes() == 2 &&
                         tiling.feed != Feed::Planes;
  return (tiling.step_bytes == 64 ? is_narrow : !is_narrow || plan.channels > 32) &&
         (tiling.columns < 2 * plan.shape.out_channels || tiling.columns == 32) &&
         (tiling.rows() < 2 * plan.rows || tiling.rows() == 64) &&
         (tiling.parts == 1 ||
          (plan.tiles() <= 2 * multiprocessors && plan.loads_per_part >= kLeastLoadsOfAPart));
}

// Of one step, in the mean.
double loading_us(const ProductPlan& plan, const ProductCosts& costs) {
  const double cut = plan.channels % plan.step_channels == 0 ? 0 : costs.cut_row / plan.chunks.value;
  const double x_row =
      costs.loaded_row + costs.x_row + (plan.axes[2].stride > 1 ? costs.strided_row : 0) + cut;
  const double x = plan.x_parts() * std::min(plan.loaded_rows, plan.rows) * x_row;
  const double present = static_cast<double>(plan.shape.out_channels) / plan.tiles_across;
  const double weights = plan.weight_parts() * present * (costs.loaded_row + (plan.packs_weights ? 0 : cut));
  // Rows past the last of the high parts are the first of the low ones.
  const double missing =
      (plan.tiling.columns - present) * (costs.missing_row + (plan.weight_parts() - 1) * costs.loaded_row);
  return x / plan.steps_per_load + weights + missing;
}

double products_us(const ProductPlan& plan, const ProductCosts& costs) {
  const ProductTiling& tiling = plan.tiling;
  const double blocks = tiling.rows() / 64.0;
  const double wgmma = costs.wgmma_column * (tiling.columns + costs.wgmma_extra_columns);
  double step = blocks * wgmma * tiling.step_bytes / 32;
  if (plan.products == Products::Split) step *= 3 * costs.split_factor;
  if (tiling.feed == Feed::Planes && plan.operand_bytes() == 4 && tiling.takes_turns)
    step += costs.turned_block * blocks;
  const double loading = loading_us(plan, costs);
  const double waiting = overlapped(costs.step, costs.load_latency / (plan.weight_slots - 1));
  return costs.tile +
         plan.loads_per_part * plan.steps_per_load * overlapped(overlapped(step, loading), waiting);
}

double epilogue_us(const ProductPlan& plan, double tail_instructions, const ProductCosts& costs) {
  const ProductTiling& tiling = plan.tiling;
  const double pieces = tiling.blocks * tiling.columns / 32.0;
  const double row_piece =
      plan.output_order() == cuda::sm90::OutputOrder::Vectors ? costs.vector_piece : costs.row_piece;
  const double piece =
      (plan.shape.planar_output ? costs.plane_piece : row_piece) + (plan.is_scaled ? costs.scaled_piece : 0) +
      tail_instructions * (plan.shape.planar_output ? costs.plane_instruction : costs.row_instruction);
  return pieces * piece * (tiling.takes_turns ? 1 : costs.halves_epilogue_factor) +
         (tiling.parts > 1 ? costs.parts + costs.part_piece * pieces * tiling.parts : 0);
}

double packing_us(const ProductPlan& plan, const LayerBytes& bytes, const cuda::sm90::ScratchLayout& layout,
                  const ProductCosts& costs) {
  const auto read = [&](double count, bool is_gathered) {
    return is_gathered && packs_rows(plan) ? count * kGatheredByteFactor : count;
  };
  int launches = 0;
  double moved = 0;
  if (plan.packs_x()) {
    launches += plan.is_scaled && !packs_rows(plan) ? 3 : 1;
    moved += read(bytes.x, plan.shape.x_channel_stride != 1) + static_cast<double>(layout.weights - layout.x);
  }
  if (plan.packs_weights) {
    ++launches;
    moved += read(bytes.weights, plan.shape.weight_in_stride != 1) +
             static_cast<double>(layout.x_scales - layout.weights);
  }
  return launches * costs.pack_launch + moved / costs.packed_bytes_per_us;
}

}  // namespace

double overlapped(double first, double second) {
  const auto square = [](double value) { return value * value; };
  return std::sqrt(std::sqrt(square(square(first)) + square(square(second))));
}

std::vector<ProductPlan> product_plans(const ProductProblem& problem, int multiprocessors) {
  std::vector<ProductPlan> plans;
  const auto add = [&](const ProductTiling& tiling) {
    const auto plan = plan_product(problem.shape, problem.products, tiling);
    const bool is_kept = plan && fits(*plan) && is_sensible(*plan, multiprocessors);
    if (is_kept) plans.push_back(*plan);
    return is_kept;
  };
  using Tiles = std::span<const ProductTiling>;
  for (ProductTiling tiling : problem.products == Products::Split ? Tiles(kSplitTiles) : Tiles(kTiles)) {
    for (const Feed feed : {Feed::AsItLies, Feed::Planes, Feed::Packed, Feed::Folded}) {
      for (const int variant : {0, 1, 2, 3}) {
        tiling.feed = feed;
        tiling.step_bytes = variant % 2 == 0 ? 128 : 64;
        tiling.shares_taps = variant >= 2;
        for (tiling.parts = 1; tiling.parts <= 16 && add(tiling);) tiling.parts *= 2;
      }
    }
  }
  return plans;
}

double product_us(const ProductPlan& plan, const TailWork& tail, int multiprocessors,
                  const ProductCosts& costs) {
  const double products = products_us(plan, costs);
  const double epilogue = epilogue_us(plan, tail.instructions, costs);
  const auto waves = static_cast<double>(epilogue::ceil_div(plan.tiles(), multiprocessors));
  const bool takes_turns = plan.tiling.takes_turns;
  const double further_tile = takes_turns ? overlapped(products, (products + epilogue) / 2) +
                                                costs.turns_loss_share * std::min(products, epilogue)
                                          : products + epilogue;
  const double tiles = products + epilogue + (waves - 1) * further_tile;
  const LayerBytes bytes(plan.shape, plan.products);
  const cuda::sm90::ScratchLayout layout = scratch_layout(plan);
  const double moved = (plan.packs_x() ? 0 : bytes.x) + (plan.packs_weights ? 0 : bytes.weights) +
                       static_cast<double>(layout.x_scales - layout.x) + tail.written_share * bytes.output;
  const double stalls = takes_turns ? 0 : costs.halves_stall_share * waves * epilogue;
  const double first_bytes = costs.first_steps * std::min(plan.tiles(), multiprocessors) *
                             (plan.x_slot_bytes() + plan.weight_slot_bytes());
  return costs.start + first_bytes / costs.memory_bytes_per_us + packing_us(plan, bytes, layout, costs) +
         overlapped(tiles, moved / costs.memory_bytes_per_us + stalls);
}

}  // namespace fusebench::plan
