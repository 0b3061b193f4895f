// Runs the convolution engine's index arithmetic on the host, against the definition of a convolution.
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>
#include <vector>

#include "kernels/cuda/sm90_conv_plan.h"

namespace fusebench::cuda::sm90 {
namespace {

// For each output (channel, y, x), the pairs (input pixel, weight pixel) that it sums.
using Terms = std::map<std::array<int, 3>, std::vector<std::array<int, 4>>>;

Terms terms_by_definition(const ConvShape& s) {
  Terms terms;
  const auto source = [&](int out, int tap, int64_t padding) {
    if (!s.transposed) return static_cast<int>(out + tap - padding);
    const auto doubled = static_cast<int>(out + padding - tap);
    return doubled % 2 == 0 ? doubled / 2 : -1;
  };
  for (int c = 0; c < s.out_channels; ++c) {
    for (int pixel = 0; pixel < s.out_height * s.out_width; ++pixel) {
      const Pixel out{pixel / static_cast<int>(s.out_width), pixel % static_cast<int>(s.out_width)};
      auto& list = terms[{c, out.y, out.x}];
      for (int ky = 0; ky < s.kernel_height; ++ky) {
        for (int kx = 0; kx < s.kernel_width; ++kx) {
          const Pixel in{source(out.y, ky, s.pad_height), source(out.x, kx, s.pad_width)};
          if (in.y >= 0 && in.y < s.height && in.x >= 0 && in.x < s.width)
            list.push_back({in.y, in.x, ky, kx});
        }
      }
      std::sort(list.begin(), list.end());
    }
  }
  return terms;
}

// Whether the unit stores the pixel that is the `index`th of its run, as finish_unit() decides it.
bool stores(const ConvPlan& plan, int first_column, int first_position, int index, int channel, Pixel out) {
  const uint32_t mask = plan.transposed ? plan.store_mask<true>(first_column, first_position, index, out)
                                        : plan.store_mask<false>(first_column, first_position, index, out);
  return (mask >> (channel * plan.out_height * plan.out_width % kSector) & 1U) != 0;
}

void add_position(const ConvPlan& plan, const TileOrigin& origin, int chunk, int in_unit, int block, int row,
                  Terms& terms) {
  const int offset = chunk * plan.unit_stride + in_unit;
  const int position = origin.first_position + offset;
  const Pixel phase = plan.phase(block, row);
  const Pixel out = plan.transposed ? plan.output_pixel<true>(origin.first_column, position, phase)
                                    : plan.output_pixel<false>(origin.first_column, position, phase);
  if (plan.channel(block, row) >= plan.out_channels || !plan.in_output(out)) return;
  if (!stores(plan, origin.first_column, position - in_unit,
              plan.transposed ? 2 * in_unit + phase.x : in_unit, plan.channel(block, row), out))
    return;
  ASSERT_LT(origin.first_position + offset, plan.strip_positions);
  const auto [entry, is_new] = terms.insert({{plan.channel(block, row), out.y, out.x}, {}});
  ASSERT_TRUE(is_new) << "an output is written twice";
  for (int tap = 0; tap < plan.taps_down * plan.taps_across; ++tap) {
    const Pixel step{tap / plan.taps_across, tap % plan.taps_across};
    const int read = offset + step.y * plan.pitch + step.x;
    ASSERT_LT(read, plan.tile_positions);
    const Pixel in = plan.input_pixel(origin.first_column, origin.first_position + read);
    const Pixel kernel = plan.kernel_pixel(step, phase);
    if (plan.in_input(in) && kernel.y < plan.kernel_height && kernel.x < plan.kernel_width) {
      entry->second.push_back({in.y, in.x, kernel.y, kernel.x});
    }
  }
  std::sort(entry->second.begin(), entry->second.end());
}

Terms terms_by_plan(const ConvPlan& plan) {
  Terms terms;
  for (int tile = 0; tile < plan.tiles; ++tile) {
    for (int offset = 0; offset < plan.tile_chunks * kUnitPositions; ++offset) {
      for (int row = 0; row < plan.blocks * kBlockRows; ++row) {
        add_position(plan, plan.origin(tile), offset / kUnitPositions, offset % kUnitPositions,
                     row / kBlockRows, row % kBlockRows, terms);
      }
    }
  }
  return terms;
}

TEST(ConvPlan, ComputesEveryOutputOnceFromTheRightTerms) {
  std::mt19937 random(1);
  const auto draw = [&](int least, int most) { return std::uniform_int_distribution(least, most)(random); };
  for (int trial = 0; trial < 40; ++trial) {
    ConvShape s{.transposed = trial % 2 == 0,
                .batch = 1,
                .in_channels = 3,
                .height = draw(5, 11),
                .width = draw(5, 80),
                .out_channels = trial < 2 ? 67 : draw(1, 4),
                .kernel_height = draw(2, 5),
                .kernel_width = draw(2, 5),
                .pad_height = draw(0, 3),
                .pad_width = draw(0, 3)};
    const auto extent = [&](int64_t input, int64_t kernel, int64_t padding) {
      return s.transposed ? 2 * (input - 1) - 2 * padding + kernel + draw(0, 1)
                          : input + 2 * padding - kernel + 1;
    };
    s.out_height = extent(s.height, s.kernel_height, s.pad_height);
    s.out_width = extent(s.width, s.kernel_width, s.pad_width);
    const auto plan =
        plan_convolution(s, Products::Tf32, {1, draw(1, 2), draw(1, 4), trial % 4 < 2, trial % 8 < 6});
    if (!plan) FAIL() << "no plan in trial " << trial;
    ASSERT_TRUE(terms_by_plan(*plan) == terms_by_definition(s)) << "trial " << trial;
  }
}

TEST(ConvPlan, DividesExactlyInTheTallestStrip) {
  const auto plan =
      plan_convolution({false, 1, 3, 15000, 271, 8, 14998, 269, 3, 3, 0, 0}, Products::Tf32, {1, 1, 1});
  if (!plan) FAIL() << "no plan";
  for (int position = plan->strip_positions - 1000; position < plan->strip_positions + 1000; ++position) {
    ASSERT_EQ(plan->cell_in_strip(position).y, position / plan->pitch);
  }
}

TEST(ConvPlan, DeclinesWeightsThatDoNotFitInSharedMemory) {
  EXPECT_TRUE(plan_convolution({false, 1, 64, 32, 32, 64, 30, 30, 3, 3, 0, 0}, Products::Tf32));
  EXPECT_FALSE(plan_convolution({false, 1, 512, 32, 32, 64, 30, 30, 3, 3, 0, 0}, Products::Tf32));
}

}  // namespace
}  // namespace fusebench::cuda::sm90
