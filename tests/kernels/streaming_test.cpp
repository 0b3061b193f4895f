// The streaming engine against float64: every feed and tile, and convolutions of every geometry.
#include <c10/cuda/CUDAStream.h>

#include <set>

#include "kernels/cuda/sm90_product.h"
#include "tests/kernels/engines_test.h"
#include "tools/fit_layers.h"

namespace fusebench::ops {
namespace {

using cuda::sm90::Feed;
using cuda::sm90::Products;

class StreamingTest : public EnginesTest {
 protected:
  static double unit_of(at::ScalarType dtype, bool is_tf32) {
    if (dtype != at::kFloat) return epsilon_of(dtype);
    return is_tf32 ? kTf32Unit : kFloat32Unit;
  }

  // On three multiprocessors, so that each takes many tiles and every ring goes round.
  static void expect_plan_accurate(const cuda::sm90::ProductPlan& plan, const plan::FitLayer& layer,
                                   const Tensor& x, const Tensor& weight) {
    const auto convolve = [&](const Tensor& a, const Tensor& b) {
      return at::conv2d(a, b, {}, layer.stride, layer.padding);
    };
    const Tensor exact = convolve(x.to(at::kDouble), weight.to(at::kDouble));
    const Tensor got = at::full_like(
        exact, 1e4, x.options(),
        plan.shape.planar_output ? at::MemoryFormat::Contiguous : at::MemoryFormat::ChannelsLast);
    const Tensor scratch = at::empty({scratch_layout(plan).end}, x.options().dtype(at::kByte));
    cuda::sm90::run({plan, x.const_data_ptr(), weight.const_data_ptr(), got.mutable_data_ptr(),
                     static_cast<char*>(scratch.mutable_data_ptr())},
                    {c10::cuda::getCurrentCUDAStream(), 3});
    const Tensor terms = convolve(x.to(at::kDouble).abs(), weight.to(at::kDouble).abs());
    EXPECT_TRUE(is_within(got, exact, terms * unit_of(x.scalar_type(), plan.products == Products::Tf32)));
  }

  // Enough of the layer's plans to meet each tile, and each feed with each way of sharing taps and sums.
  static void expect_plans_accurate(const plan::FitLayer& layer, bool is_planar, Products products,
                                    bool takes_every_tile) {
    const auto format = is_planar ? at::MemoryFormat::Contiguous : at::MemoryFormat::ChannelsLast;
    const auto dtype = products == Products::BFloat16 ? at::kBFloat16 : at::kFloat;
    Tensor x = normal({layer.batch, layer.in_channels, layer.size, layer.size});
    x[0].mul_(powers_of_two(x[0].sizes(), 30));
    x[1].view(-1)[7] = INFINITY;
    x = x.to(dtype).contiguous(format);
    const Tensor weight = normal({layer.out_channels, layer.in_channels, layer.kernel, layer.kernel})
                              .to(dtype)
                              .contiguous(format);
    std::set<std::tuple<int, int, bool>> tiles;
    std::set<std::tuple<Feed, bool, bool>> feeds;
    for (const auto& plan : plan::product_plans({shape_of(layer, is_planar), products}, 132)) {
      const auto [blocks, columns, turns, step_bytes, feed, shares_taps, parts] = plan.tiling;
      const bool is_new_tile = tiles.emplace(blocks, columns, turns).second && takes_every_tile;
      if (!feeds.emplace(feed, shares_taps, parts > 1).second && !is_new_tile) continue;
      SCOPED_TRACE(cuda::product_kernel(plan, {}).instance);
      expect_plan_accurate(plan, layer, x, weight);
    }
    EXPECT_FALSE(feeds.empty());
  }
};

class SmallStreamingTest : public StreamingTest, public testing::WithParamInterface<Products> {};

// The Small tests are quick enough for compute-sanitizer.
TEST_P(SmallStreamingTest, Rows) { expect_plans_accurate({1100, 584, 270}, false, GetParam(), false); }
TEST_P(SmallStreamingTest, ChannelsLast) {
  expect_plans_accurate({7, 72, 260, 13, 3, 1, 1}, false, GetParam(), true);
}
TEST_P(SmallStreamingTest, Planes) { expect_plans_accurate({9, 136, 70, 12}, true, GetParam(), true); }
TEST_P(SmallStreamingTest, Stem) { expect_plans_accurate({5, 3, 40, 37, 7, 2, 3}, true, GetParam(), false); }

INSTANTIATE_TEST_SUITE_P(Precision, SmallStreamingTest,
                         testing::Values(Products::BFloat16, Products::Tf32, Products::Split),
                         [](const auto& test) { return std::to_string(static_cast<int>(test.param)); });

TEST_F(StreamingTest, SmallLayersWithWholeGroupsOfChannels) {
  expect_plans_accurate({7, 72, 288, 13, 3, 1, 1}, false, Products::BFloat16, true);
  expect_plans_accurate({1100, 584, 96}, false, Products::BFloat16, false);
}

TEST_F(StreamingTest, SmallOperandsOfAnyTypeAndAlignmentReachTheirChannels) {
  const Function function = [](const Tensors& t) {
    return Tensors{(at::linear(t[0], t[1]) * t[2] + t[3] - t[4]).to(t[0].scalar_type())};
  };
  // Small integers, so that every result is exact.
  const auto integers = [](int64_t rows, int64_t columns, at::ScalarType dtype, int64_t offset = 0) {
    return (normal({rows * columns + offset}) * 2).round().to(dtype).slice(0, offset).view({rows, columns});
  };
  for (const auto dtype : {at::kHalf, at::kBFloat16}) {
    for (const int64_t offset : {0, 1}) {
      const Tensors tensors{integers(70, 8, dtype), integers(96, 8, dtype),
                            integers(1, 96, at::kFloat, offset), integers(70, 96, at::kFloat, offset),
                            integers(70, 96, dtype)};
      EXPECT_TRUE(at::equal(fuse(function, {"sm90_gemm"})(tensors)[0], function(tensors)[0]));
      EXPECT_EQ(last_engine(), "sm90_gemm");
    }
  }
}

class StreamedConvolutionTest : public StreamingTest, public testing::WithParamInterface<int> {};

TEST_P(StreamedConvolutionTest, HasAnyStrideDilationPaddingAndLayout) {
  const int rank = GetParam();
  for (int trial = 0; trial < 16; ++trial) {
    const auto dtype = std::array{at::kFloat, at::kFloat, at::kHalf, at::kBFloat16}.at(trial % 4);
    const bool is_transposed = trial % 5 == 4;
    const int64_t inputs = trial % 3 == 0 ? 8 * draw(1, 20) : draw(1, trial % 3 == 1 ? 6 : 100);
    const int64_t outputs = draw(2, 70);
    std::vector<int64_t> x_sizes{draw(1, 3), inputs}, stride, padding, dilation;
    std::vector<int64_t> weight_sizes{is_transposed ? inputs : outputs, is_transposed ? outputs : inputs};
    for (int axis = 0; axis < rank; ++axis) {
      x_sizes.push_back(draw(9, rank == 3 ? 14 : 40));
      weight_sizes.push_back(draw(1, 4));
      stride.push_back(is_transposed ? 1 : draw(1, 3));
      padding.push_back(draw(0, 3));
      dilation.push_back(draw(1, 2));
    }
    Tensor x = normal(x_sizes).to(dtype);
    if (draw(0, 1) == 1) x = x.movedim(1, -1).contiguous().movedim(-1, 1);
    const Tensor weight = normal(weight_sizes).to(dtype);
    SCOPED_TRACE(testing::Message() << "trial " << trial << ": x " << x.sizes() << ", weight "
                                    << weight.sizes());
    const Function layer = [&](const Tensors& t) {
      return Tensors{at::convolution(t[0], t[1], {}, stride, padding, dilation, is_transposed,
                                     std::vector<int64_t>(rank), 1)};
    };
    allow_tf32(trial % 4 == 1);
    const Fused streamed = fuse(layer, {"sm90_gemm"});
    const Tensor terms = layer({x.to(at::kDouble).abs(), weight.to(at::kDouble).abs()})[0];
    EXPECT_TRUE(is_within(streamed({x, weight})[0], layer({x.to(at::kDouble), weight.to(at::kDouble)})[0],
                          terms * unit_of(dtype, trial % 4 == 1) + 0x1p-24));
    if (trial % 4 == 0) expect_same(streamed, layer, {x, weight}, 1e-5);
  }
}

INSTANTIATE_TEST_SUITE_P(Dimensions, StreamedConvolutionTest, testing::Values(1, 2, 3));

// These layers' gradients are written channels-last.
TEST_F(StreamingTest, SmallWideningLayersHaveEagersGradientsAndStrides) {
  allow_tf32(true);
  for (const auto dtype : {at::kFloat, at::kHalf}) {
    for (const Layer& layer : {Layer{LayerKind::Convolution, {1, 1}, {1, 1}},
                               Layer{LayerKind::TransposedConvolution, {2, 2}, {1, 1}, {1, 0}}}) {
      const bool is_transposed = layer.kind == LayerKind::TransposedConvolution;
      const Function function = [&](const Tensors& t) {
        const Tensor y = library_layer(layer, t[0], t[1]) - t[2];
        return Tensors{is_transposed ? at::tanh(y) : at::gelu(y)};
      };
      const Tensor weight = normal({is_transposed ? 16 : 40, is_transposed ? 40 : 16, 3, 3}) / 12;
      const Tensors arguments{normal({5, 16, 11, 13}).to(dtype), weight.to(dtype),
                              normal({40, 1, 1}).to(dtype)};
      expect_same(fuse(function), function, arguments, 3e-3);
      const Tensors leaves = leaves_of(arguments);
      for (const Tensor& leaf : leaves)
        leaf.register_hook([](const Tensor& gradient) { EXPECT_TRUE(gradient.is_contiguous()); });
      fuse(function)(leaves)[0].sum().backward();
    }
  }
}

TEST_F(StreamingTest, ALinearLayerKeepsTheRangeOfFloat32) {
  const Tensor x = normal({301, 1027});
  const Tensor weight = normal({199, 1027});
  expect_robust(kLinearLayer, x, weight, kFloat32Unit, "sm90_gemm");
  for (const float special : {INFINITY, NAN}) {
    expect_accurate(kLinearLayer, x, weight.masked_fill(uniform(weight.sizes()) < 1e-4, special),
                    kFloat32Unit, "sm90_gemm");
  }
  expect_accurate(kLinearLayer, x.t().contiguous().t(), weight.t().contiguous().t(), kFloat32Unit,
                  "sm90_gemm");
  allow_tf32(true);
  expect_robust(kLinearLayer, x, weight, kTf32Unit, "sm90_gemm");
}

TEST_F(StreamingTest, AConvolutionKeepsTheRangeOfFloat32) {
  const Layer layer{LayerKind::Convolution, {2, 1}, {1, 1}};
  const Tensor x = normal({9, 40, 33, 47});
  const Tensor weight = normal({24, 40, 3, 3});
  const Tensor mostly_zeros = x * (uniform(x.sizes()) < 1e-4);
  for (const double unit : {kFloat32Unit, kTf32Unit}) {
    allow_tf32(unit == kTf32Unit);
    expect_robust(layer, x, weight, unit, "sm90_gemm");
    expect_accurate(layer, mostly_zeros, weight, unit, "sm90_gemm");
  }
}

TEST_F(StreamingTest, CoarseStagesAreAsAccurateAsTheirResult) {
  const Tensor x = at::linspace(-12, 12, 1 << 16, at::device(at::kCUDA)).view({-1, 64}).to(at::kHalf);
  const Tensor identity = at::eye(64, x.options());
  const Function activations = [](const Tensors& t) {
    return Tensors{at::gelu(at::linear(t[0], t[1])), at::tanh(at::linear(t[0] / 64, t[1]))};
  };
  const Tensors got = fuse(activations, {"sm90_gemm"})({x, identity});
  const Tensor wide = x.to(at::kDouble);
  EXPECT_TRUE(is_within(got[0], at::gelu(wide), at::gelu(wide).abs() * 0x1p-10 + 1e-6));
  EXPECT_TRUE(is_within(got[1], at::tanh(wide / 64), at::tanh(wide / 64).abs() * 0x1p-10 + 0x1p-23));
}

TEST_F(StreamingTest, WritesPastTwoToThe31) {
  const Layer layer{LayerKind::Convolution, {1, 1}, {1, 1}};
  const Tensor weight = normal({256, 8, 3, 3}).to(at::kHalf);
  const Function product = [&](const Tensors& t) { return Tensors{library_layer(layer, t[0], t[1])}; };
  for (const auto format : {at::MemoryFormat::Contiguous, at::MemoryFormat::ChannelsLast}) {
    const Tensor x = normal({130, 8, 255, 255}).to(at::kHalf).contiguous(format);
    const Tensor all = fuse(product, {"sm90_gemm"})({x, weight})[0];
    ASSERT_GT(all.numel(), int64_t{1} << 31);
    const Tensor last = expect_accurate(layer, x.slice(0, 129), weight, 0x1p-10, "sm90_gemm");
    EXPECT_LE(relative_error(all.slice(0, 129), last.to(at::kDouble)), 0x1p-11);
  }
}

}  // namespace
}  // namespace fusebench::ops
