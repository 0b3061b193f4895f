// The Hopper engines against float64, on random shapes and on the data that trouble scaled FP16.
#include "tests/kernels/engines_test.h"

namespace fusebench::ops {
namespace {

// The Small tests are quick enough for compute-sanitizer, and still take each ring of buffers round.
TEST_F(EnginesTest, SmallGemm) {
  expect_each_precision(kLinearLayer, normal({1601, 328}), normal({1602, 328}));
}

TEST_F(EnginesTest, SmallConvolution) {
  expect_each_precision({LayerKind::Convolution, {1, 1}, {1, 2}}, normal({60, 17, 53, 59}),
                        normal({7, 17, 3, 3}));
}

TEST_F(EnginesTest, SmallTransposedConvolution) {
  expect_each_precision({LayerKind::TransposedConvolution, {2, 2}, {1, 1}, {1, 0}}, normal({60, 17, 53, 59}),
                        normal({17, 3, 4, 4}));
}

TEST_F(EnginesTest, ATransposedConvolutionOfStrideOneIsAnOrdinaryOne) {
  expect_each_precision({LayerKind::TransposedConvolution, {1, 1}, {2, 0}}, normal({5, 17, 23, 29}),
                        normal({17, 7, 3, 4}));
}

TEST_F(EnginesTest, GemmIsAsAccurateAsFloat32OnRaggedShapes) {
  for (int trial = 0; trial < 6; ++trial) {
    const int64_t depth = draw(900, 1500);
    Tensor x = normal({draw(1700, 2048), depth});
    Tensor weight = normal({draw(1700, 2048), depth});
    if (trial % 3 == 1) x = x.t().contiguous().t();
    if (trial % 3 == 2) weight = weight.t().contiguous().t();
    const Tensor got = expect_accurate(kLinearLayer, x, weight, kFloat32Unit, "sm90_split_gemm");
    const Tensor exact = at::linear(x.to(at::kDouble), weight.to(at::kDouble));
    EXPECT_LE(relative_error(got, exact), 1.25 * relative_error(at::linear(x, weight), exact));
  }
}

TEST_F(EnginesTest, GemmMatchesTheLibraryInLowerPrecisions) {
  allow_tf32(true);
  for (int trial = 0; trial < 6; ++trial) {
    const auto dtype = std::array{at::kFloat, at::kHalf, at::kBFloat16}[trial % 3];
    const int64_t depth = 8 * draw(1, 70);
    const Tensor x = normal({draw(1900, 2048), depth}).to(dtype);
    const Tensor weight = normal({2 * draw(1950, 2048), depth}).to(dtype);
    const double unit = std::max(kTf32Unit, epsilon_of(dtype));
    const Tensor got = expect_accurate(kLinearLayer, x, weight, unit, "sm90_gemm");
    const Tensor exact = at::linear(x.to(at::kDouble), weight.to(at::kDouble));
    EXPECT_LE(relative_error(got, exact), 1.25 * relative_error(at::linear(x, weight), exact));
    expect_accurate(kLinearLayer, x.masked_fill(uniform(x.sizes()) < 1e-4, INFINITY), weight, unit,
                    "sm90_gemm");
  }
}

TEST_F(EnginesTest, GemmsDoNotDriftOverLongPositiveSums) {
  const Tensor weight = uniform({1024, 65536});
  for (const auto& [rows, engine] : {std::pair{1024, "sm90_split_gemm"}, {200, "sm90_gemm"}}) {
    const Tensor x = uniform({rows, 65536});
    const Tensor got = expect_accurate(kLinearLayer, x, weight, 4 * kFloat32Unit, engine);
    const Tensor exact = at::linear(x.to(at::kDouble), weight.to(at::kDouble));
    EXPECT_LE(relative_error(got, exact), 1.25 * relative_error(at::linear(x, weight), exact)) << engine;
    EXPECT_TRUE(got.equal(expect_accurate(kLinearLayer, x, weight, 4 * kFloat32Unit, engine)));
  }
}

// At the greater depth the tensor cores add up two steps, between which a row may change its scale.
TEST_F(EnginesTest, GemmRescalesWithinALongProduct) {
  for (const int64_t depth : {2116, 8260}) {
    const Tensor x = normal({2048, depth});
    const Tensor weight = normal({2050, depth});
    const Tensor got = expect_accurate(kLinearLayer, x, weight, kFloat32Unit, "sm90_split_gemm");
    const Tensor exact = at::linear(x.to(at::kDouble), weight.to(at::kDouble));
    EXPECT_LE(relative_error(got, exact), 1.25 * relative_error(at::linear(x, weight), exact));
    const Tensor by_step =
        powers_of_two({2050, depth / 64 + 1}, 30).repeat_interleave(64, 1).slice(1, 0, depth);
    const Tensor starts_late = at::arange(depth, x.options()) >= depth / 2;
    for (const Tensor& factors :
         {by_step, starts_late * 0x1p-110, (uniform(weight.sizes()) < 0.5).to(at::kFloat)})
      expect_accurate(kLinearLayer, x, weight * factors, 4 * kFloat32Unit, "sm90_split_gemm");
  }
}

TEST_F(EnginesTest, GemmKeepsTheRangeOfFloat32) {
  const Tensor x = normal({1001, 1028});
  const Tensor weight = normal({1999, 1028});
  expect_robust(kLinearLayer, x, weight, kFloat32Unit, "sm90_split_gemm");
  expect_accurate(kLinearLayer, x, weight.masked_fill(uniform(weight.sizes()) < 1e-4, NAN), kFloat32Unit,
                  "sm90_split_gemm");
  expect_accurate(kLinearLayer, x, weight.masked_fill(uniform(weight.sizes()) < 1e-4, INFINITY), kFloat32Unit,
                  "sm90_split_gemm");
}

TEST_F(EnginesTest, ConvolutionIsAccurateOnRaggedShapes) {
  for (int trial = 0; trial < 16; ++trial) {
    const bool transposed = trial % 2 == 0;
    Layer layer{.kind = LayerKind::Convolution, .padding = {draw(0, 2), draw(0, 2)}};
    if (transposed)
      layer = {LayerKind::TransposedConvolution, {2, 2}, layer.padding, {draw(0, 1), draw(0, 1)}};
    const int64_t inputs = transposed ? draw(1, 64) : draw(9, 32);
    const int64_t outputs = draw(1, 140);
    const Tensor x = normal({draw(1, 3), inputs, draw(5, 60), draw(5, trial < 4 ? 300 : 70)});
    const Tensor weight = normal({transposed ? inputs : outputs, transposed ? outputs : inputs,
                                  draw(transposed ? 2 : 1, transposed ? 4 : 3), draw(2, 4)});
    SCOPED_TRACE(testing::Message() << "x " << x.sizes() << ", weight " << weight.sizes());
    allow_tf32(false);
    const Tensor split = expect_accurate(layer, x, weight, kFloat32Unit, "sm90_split_conv");
    EXPECT_LE(relative_error(split, library_layer(layer, x.to(at::kDouble), weight.to(at::kDouble))),
              2 * epsilon_of(at::kFloat));
    allow_tf32(true);
    expect_accurate(layer, x, weight, kTf32Unit, "sm90_conv");
    for (const auto dtype : {at::kHalf, at::kBFloat16})
      expect_accurate(layer, x.to(dtype), weight.to(dtype), epsilon_of(dtype), "sm90_conv");
  }
}

TEST_F(EnginesTest, ConvolutionIsAccurateWithSeveralLoadsOfChannels) {
  allow_tf32(true);
  for (const int64_t inputs : {64, 70, 128}) {
    const Tensor x = normal({2, inputs, 21, 277});
    expect_accurate({LayerKind::TransposedConvolution, {2, 2}, {1, 1}, {1, 0}}, x, normal({inputs, 37, 4, 3}),
                    kTf32Unit, "sm90_conv");
    expect_accurate({LayerKind::Convolution}, x, normal({70, inputs, 2, 2}), kTf32Unit, "sm90_conv");
    expect_accurate({LayerKind::Convolution}, x, normal({70, inputs, 1, 1}), kTf32Unit, "sm90_conv");
  }
}

TEST_F(EnginesTest, ConvolutionKeepsTheRangeOfFloat32) {
  const Tensor x = normal({9, 24, 33, 47});
  const Tensor weight = normal({24, 24, 3, 3});
  for (const Layer& layer : {Layer{LayerKind::Convolution, {1, 1}, {1, 1}},
                             Layer{LayerKind::TransposedConvolution, {2, 2}, {1, 1}, {1, 1}}}) {
    allow_tf32(false);
    expect_robust(layer, x, weight, kFloat32Unit, "sm90_split_conv");
    allow_tf32(true);
    expect_robust(layer, x, weight, kTf32Unit, "sm90_conv");
    for (const auto dtype : {at::kHalf, at::kBFloat16}) {
      expect_accurate(layer, x.masked_fill(uniform(x.sizes()) < 1e-4, INFINITY).to(dtype), weight.to(dtype),
                      epsilon_of(dtype), "sm90_conv");
    }
  }
}

TEST_F(EnginesTest, ConvolutionRescalesFromTileToTile) {
  allow_tf32(true);
  const Tensor x = normal({40, 16, 90, 130}) * powers_of_two({40, 1, 1, 1}, 40);
  expect_accurate({LayerKind::TransposedConvolution, {2, 2}}, x, normal({16, 40, 4, 4}), kTf32Unit,
                  "sm90_conv");
}

// Chance decides which block takes a tile, and so with which scale it is first converted.
TEST_F(EnginesTest, AConvolutionsBitsDoNotDependOnTheOrderOfItsTiles) {
  allow_tf32(true);
  const Layer layer{LayerKind::TransposedConvolution, {2, 2}};
  const Tensor plain = normal({48, 16, 70, 130}) * powers_of_two({48, 1, 1, 1}, 3);
  const Tensor weight = normal({16, 8, 4, 4});
  const Tensor is_second_half = at::arange(16, plain.options()).view({16, 1, 1}) >= 8;
  const Tensor small_half = at::where(is_second_half, 0x1p-27, 1.0);
  const Tensor order = at::arange(47, -1, -1, plain.options().dtype(at::kLong));
  for (const auto& [x, w] :
       {std::pair{plain, weight}, {plain * small_half, weight / small_half.unsqueeze(1)}}) {
    const Tensor got = expect_accurate(layer, x, w, kTf32Unit, "sm90_conv");
    EXPECT_TRUE(got.index_select(0, order).equal(
        expect_accurate(layer, x.index_select(0, order), w, kTf32Unit, "sm90_conv")));
  }
}

TEST_F(EnginesTest, ConvolutionWritesPastTwoToThe31) {
  const Layer layer{LayerKind::TransposedConvolution, {2, 2}};
  const Tensor x = normal({130, 4, 255, 255}).to(at::kHalf);
  const Tensor weight = normal({4, 64, 4, 4}).to(at::kHalf);
  const Tensor all = fused(layer, {}, {x, weight});
  EXPECT_EQ(last_engine(), "sm90_conv");
  ASSERT_GT(all.numel(), int64_t{1} << 31);
  EXPECT_TRUE(all.slice(0, 129).equal(expect_accurate(layer, x.slice(0, 129), weight, 0x1p-10, "sm90_conv")));
}

}  // namespace
}  // namespace fusebench::ops
