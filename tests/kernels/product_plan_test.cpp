// The streaming engine's plans, and the choice of an engine. Neither needs a GPU.
#include <gtest/gtest.h>

#include <map>
#include <random>

#include "kernels/plan/cudnn_costs.h"
#include "kernels/plan/engines.h"
#include "tools/fit_layers.h"

namespace fusebench::plan {
namespace {

using cuda::sm90::Feed;
using cuda::sm90::ProductPlan;
using cuda::sm90::Products;

constexpr Gpu kHopper{.architecture = 90, .multiprocessors = 132, .specialises = true};

TEST(Divisor, AgreesWithDivision) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 20000; ++trial) {
    const int divisor = 1 + static_cast<int>(random() >> (2 + trial % 30));
    const int dividend = trial % 7 == 0 ? INT32_MAX : static_cast<int>(random() >> (1 + trial % 13));
    int quotient = dividend;
    ASSERT_EQ(cuda::Divisor(divisor).take_from(quotient), dividend % divisor);
    ASSERT_EQ(quotient, dividend / divisor);
  }
}

void expect_each_output_summed_once(const ProductPlan& plan) {
  const int pixels = plan.shape.batch * plan.shape.out_pixels();
  std::vector<int> loads(static_cast<size_t>(pixels) * plan.tiles_across);
  for (int index = 0; index < plan.tiles(); ++index) {
    const cuda::sm90::ProductTile tile = plan.tile(index);
    ASSERT_GT(tile.loads, 0);
    ASSERT_EQ(tile.first_load, tile.part * plan.loads_per_part);
    for (int row = 0; row < plan.tiling.rows(); ++row) {
      const int pixel = plan.pixel_of(tile.first_row + row);
      if (pixel >= 0) loads.at(tile.first_column / plan.tiling.columns * pixels + pixel) += tile.loads;
    }
  }
  EXPECT_EQ(std::ranges::count(loads, plan.loads), std::ssize(loads));
  EXPECT_GE(plan.tiles_across * plan.tiling.columns, plan.shape.out_channels);
  EXPECT_EQ(plan.loads * plan.steps_per_load * plan.step_channels, plan.weight_row_length());
  EXPECT_LE(shared_bytes(plan), cuda::kHopperSharedBytes);
}

TEST(ProductPlans, SumEachOutputOnceAndFitInSharedMemory) {
  std::mt19937 random(1);
  const auto draw = [&](int least, int most) { return std::uniform_int_distribution(least, most)(random); };
  std::map<Feed, int> feeds;
  for (int trial = 0; trial < 48; ++trial) {
    const int kernel = trial % 4 == 0 ? 1 : draw(2, 5);
    const FitLayer layer{draw(1, 9), 8 * draw(1, trial % 2 == 0 ? 40 : 5), draw(2, 400),       4 * draw(2, 5),
                         kernel,     kernel == 1 ? 1 : draw(1, 2),         draw(0, kernel - 1)};
    const auto plans =
        product_plans({shape_of(layer, trial % 8 < 4), static_cast<Products>(1 + trial % 3)}, 132);
    EXPECT_FALSE(plans.empty());
    for (const ProductPlan& plan : plans) {
      ++feeds[plan.tiling.feed];
      expect_each_output_summed_once(plan);
    }
  }
  EXPECT_EQ(feeds.size(), 4U);
}

// A row of a load is the place that TMA visits, and a tap of the same line reads so many rows further on.
TEST(ProductPlans, TapsThatRunPastALineFindTheZerosOfTheNext) {
  int shortened = 0;
  for (int trial = 0; trial < 4 * 6 * 3; ++trial) {
    const FitLayer layer{2, 64, 64, 5 + trial / 24, 2 + trial % 4, 1, trial / 4 % 6};
    for (const ProductPlan& plan : product_plans({shape_of(layer, false), Products::BFloat16}, 132)) {
      if (!plan.tiling.shares_taps) continue;
      const int pitch = plan.pitch.value;
      ASSERT_GE(pitch, plan.axes[2].out);
      for (int row = pitch; row < plan.axes[2].out + layer.kernel - 1; ++row, ++shortened) {
        EXPECT_GE(row - layer.padding, layer.size);
        EXPECT_LT(row - pitch - layer.padding, 0);
      }
    }
  }
  EXPECT_GT(shortened, 0);
}

TEST(ProductPlans, FreeTheSlotOfALoadBeforeThatOfItsFirstWeights) {
  for (const ProductProblem& problem : fit_problems()) {
    for (const ProductPlan& plan : product_plans(problem, 132)) {
      ASSERT_LE(plan.weight_slots, (plan.x_slots - 1) * plan.steps_per_load + 1);
      ASSERT_TRUE(plan.tiling.shares_taps || plan.x_slots == plan.weight_slots);
    }
  }
}

TEST(ProductPlans, RefuseWhatTmaCannotWalk) {
  EXPECT_TRUE(product_plans({shape_of({2, 64, 64, 64, 16, 16}, false), Products::BFloat16}, 132).empty());
  EXPECT_TRUE(product_plans({shape_of({2, 64, 64, 64, 3, 1, 17}, false), Products::BFloat16}, 132).empty());
}

LayerStep linear_step(int rows, int depth, int features, Products products) {
  return {.product = shape_of({rows, depth, features}, false), .products = products, .is_linear = true};
}

TEST(Engines, AreChosenBySizesAlone) {
  const auto chosen = [](const LayerStep& step, const Gpu& gpu = kHopper) {
    return choose_engine(step, gpu, Engine::Auto).engine;
  };
  const LayerStep few_rows = linear_step(1024, 8192, 8192, Products::Split);
  const LayerStep many_rows = linear_step(16384, 768, 3072, Products::Split);
  const LayerStep small = linear_step(3, 5, 7, Products::Split);
  EXPECT_EQ(chosen(few_rows), Engine::SplitGemm);
  EXPECT_EQ(chosen(many_rows), Engine::Gemm);
  EXPECT_EQ(chosen(many_rows, {.architecture = 90, .multiprocessors = 132}), Engine::SplitGemm);
  EXPECT_EQ(chosen(few_rows, {.architecture = 80, .multiprocessors = 108}), Engine::Library);
  EXPECT_EQ(chosen(small), Engine::Library);
  EXPECT_EQ(choose_engine(small, kHopper, Engine::SplitGemm).engine, Engine::SplitGemm);
  EXPECT_THROW(choose_engine(few_rows, kHopper, Engine::Convolution), std::invalid_argument);

  LayerStep half = linear_step(16384, 768, 3072, Products::BFloat16);
  EXPECT_EQ(chosen(half), Engine::Gemm);
  half.saves_a_pass = false;
  EXPECT_EQ(chosen(half), Engine::Library);
}

TEST(Engines, AShortSumGoesToTheDirectOneUnlessTf32IsMuchFaster) {
  const auto chosen = [](const FitLayer& layer, Products products) {
    return choose_engine({.product = shape_of(layer, true), .products = products}, kHopper, Engine::Auto)
        .engine;
  };
  const FitLayer stem{32, 3, 24, 240, 3, 2, 1};
  const FitLayer longer{32, 7, 96, 240, 3, 1, 1};
  EXPECT_EQ(chosen(stem, Products::Split), Engine::Direct);
  EXPECT_EQ(chosen(stem, Products::Tf32), Engine::Direct);
  EXPECT_NE(chosen(stem, Products::BFloat16), Engine::Direct);
  EXPECT_NE(chosen(longer, Products::Tf32), Engine::Direct);
}

TEST(Engines, CudnnTakesOnlyWhatSuitsItAndIsFasterThere) {
  const auto chosen = [](const FitLayer& layer, Products products, bool suits_cudnn) {
    const LayerStep step{.product = shape_of(layer, false), .products = products, .suits_cudnn = suits_cudnn};
    return choose_engine(step, kHopper, Engine::Auto).engine;
  };
  const FitLayer narrow_and_strided{128, 16, 32, 192, 3, 2, 1};
  EXPECT_EQ(chosen(narrow_and_strided, Products::BFloat16, true), Engine::Cudnn);
  EXPECT_NE(chosen(narrow_and_strided, Products::BFloat16, false), Engine::Cudnn);
  EXPECT_NE(chosen(narrow_and_strided, Products::Tf32, true), Engine::Cudnn);
  EXPECT_FALSE(has_cudnn_costs(shape_of({8, 64, 64, 56, 1, 2, 1}, false), Products::BFloat16));
  EXPECT_TRUE(has_cudnn_costs(shape_of({8, 64, 64, 56, 1, 1, 0}, false), Products::BFloat16));
  EXPECT_EQ(chosen({128, 64, 64, 56, 3, 1, 1}, Products::BFloat16, true), Engine::Gemm);
  EXPECT_EQ(chosen({256, 32, 32, 112, 5, 1, 2}, Products::BFloat16, false), Engine::Gemm);
}

TEST(Engines, TheDirectOneRefusesWhatItsIndicesCannotHold) {
  const auto takes = [](const cuda::sm90::ProductShape& shape) {
    return plan_for(Engine::Direct, {.product = shape}, kHopper).has_value();
  };
  cuda::sm90::ProductShape shape = shape_of({4, 3, 32, 8192, 3, 1, 1}, true);
  EXPECT_TRUE(takes(shape));
  shape.x_channel_stride = int64_t{1} << 30;
  EXPECT_FALSE(takes(shape));
  EXPECT_FALSE(takes(shape_of({32, 3, 32, 8192, 3, 1, 1}, true)));
  EXPECT_FALSE(takes(shape_of({1, 1, 32, 20000, 3, 1, 1}, true)));
  EXPECT_FALSE(takes(shape_of({1, 8, 32, 64, 3, 1, 1}, true)));
}

TEST(Engines, KeepTheirScratchMemoryNearTheSizeOfTheArguments) {
  for (const ProductProblem& problem : fit_problems()) {
    const Choice choice =
        choose_engine({.product = problem.shape, .products = problem.products}, kHopper, Engine::Auto);
    const LayerBytes bytes(problem.shape, problem.products);
    EXPECT_LE(choice.product ? scratch_layout(*choice.product).end : 0,
              1.5 * (bytes.x + bytes.weights) + 65536);
  }
}

}  // namespace
}  // namespace fusebench::plan
