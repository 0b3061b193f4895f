#include "kernels/plan/box_costs.h"

#include <algorithm>
#include <cmath>

#include "kernels/plan/product_costs.h"

namespace fusebench::plan {
namespace {

namespace sm90 = cuda::sm90;
using epilogue::ceil_div;

// No side is twice what the result has, unless it must be.
bool is_snug(const sm90::BoxPlan& plan) {
  const auto is_loose = [&](int a) {
    return plan.sides.at(a).cells * plan.sides.at(a).spread >= 2 * plan.shape.axes[a].out;
  };
  return !is_loose(0) && (!is_loose(1) || !is_loose(2) || plan.tiling.warpgroups == 1);
}

}  // namespace

std::vector<sm90::BoxPlan> box_plans(const sm90::ProductShape& shape, sm90::Products products) {
  constexpr int kMostCells = 2048;
  std::vector<sm90::BoxPlan> plans;
  for (int columns = 16; columns <= 128; columns *= 2) {
    if ((columns > 16 && columns >= 2 * shape.out_channels) || columns < std::min(shape.out_channels, 64))
      continue;
    for (int warpgroups = 1; warpgroups <= 4; warpgroups *= 2) {
      const int cells = std::min(kMostCells, 128 * sm90::kBoxValues * warpgroups / columns);
      for (int width = 8; width <= cells; width *= 2) {
        for (int height = 1; height * width <= cells; height *= 2) {
          // As many blocks as fit, and fewer if the weights then stay.
          for (int blocks = 4 / warpgroups, found = 0; blocks > 0 && found < 2; --blocks) {
            const auto plan = sm90::plan_box(shape, products, {warpgroups, columns, height, width, blocks});
            if (!plan || !is_snug(*plan) || (found > 0 && plan->streams())) continue;
            plans.push_back(*plan);
            found += plan->streams() ? 1 : 2;
          }
        }
      }
    }
  }
  return plans;
}

double box_us(const sm90::BoxPlan& plan, const BoxWork& work, int multiprocessors, const BoxCosts& costs) {
  const sm90::BoxTiling& tiling = plan.tiling;
  const sm90::BoxSide& x = plan.sides[2];
  const LayerBytes bytes(plan.shape, plan.products);
  const double element = element_bytes(plan.products);
  const double warps = 4.0 * tiling.warpgroups;
  const double passes = static_cast<double>(plan.geometry.boxes) * plan.passes();
  const double sums = bytes.output / element / passes;

  const double values = 16 / element * plan.slots * plan.planes;
  const double items = values / std::min(8.0, 16 / element * plan.planes);
  const double loading = (items * costs.loaded_item + values * costs.loaded_value) / 32;
  const double line = element * (x.cells + x.halo) * x.stride;
  const double loaded_bytes =
      plan.shape.in_channels * (line + costs.loaded_run_bytes) * plan.slots / plan.line_slots() / x.stride;

  const double stages = static_cast<double>(plan.geometry.stages) / plan.passes();
  const double wgmmas = stages * plan.steps * plan.blocks() * tiling.warpgroups;
  const double reading = wgmmas * (16 + tiling.columns / 4.0);
  const double products = costs.wgmma_factor * std::max(wgmmas * tiling.columns / 2, reading);
  const double streamed_bytes = plan.streams() ? stages * plan.stage_bytes() : 0;

  const int width = plan.shape.axes[2].out;
  const sm90::Stores stores =
      work.stores ? plan.stores_for(element_bytes(plan.products)) : sm90::Stores::ByPosition;
  const double run =
      std::min(x.extent(), width) * (stores == sm90::Stores::Slices ? plan.sides[1].extent() : 1);
  const bool has_runs = stores != sm90::Stores::ByPosition;
  const bool fills_sectors = std::fmod(width * element, sm90::kSectorBytes) == 0;
  const double stored_bytes =
      work.stores
          ? sums * (element + (fills_sectors ? costs.stored_run_bytes : costs.unaligned_run_bytes) / run)
          : 0;
  const double finishing =
      sums / 32 * (has_runs ? 1 + costs.run_values / run : 1) *
      ((work.stores ? costs.stored_value : 0) +
       (work.reduces ? costs.reduced_value + (x.extent() < 32 ? costs.narrow_value : 0) : 0) +
       work.instructions * costs.instruction);

  const double alone = costs.pass + std::ceil(values / warps / 32 / 40) * costs.load_wait +
                       overlapped(loading, loaded_bytes * costs.byte) + products +
                       (plan.streams() ? stages * costs.streamed_stage : 0) +
                       overlapped(finishing, stored_bytes * costs.byte);
  const double issuing = loading + (plan.unrolls_taps() ? 0 : stages * warps * costs.stage) + finishing;
  const double moving = (loaded_bytes + streamed_bytes + stored_bytes) * costs.byte;
  const double shared = overlapped(overlapped(issuing, products), moving) * tiling.blocks_in_an_sm;
  const auto waves =
      static_cast<double>(ceil_div(plan.geometry.boxes, int64_t{tiling.blocks_in_an_sm} * multiprocessors));
  const double cycles =
      waves * plan.passes() * (tiling.blocks_in_an_sm == 1 ? alone : overlapped(alone, shared));
  const double moved = bytes.x + stored_bytes * passes + work.other_bytes;
  return costs.start_us + overlapped(cycles / costs.cycles_per_us, moved / costs.memory_bytes_per_us);
}

}  // namespace fusebench::plan
