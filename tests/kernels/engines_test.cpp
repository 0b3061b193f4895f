// The Hopper engines against float64, on random shapes and on the data that trouble scaled FP16.
#include <random>

#include "tests/kernels/support.h"

namespace fusebench::ops {
namespace {

using at::Tensor;

constexpr Layer kLinearLayer{.kind = LayerKind::Linear};

Tensor library_layer(const Layer& layer, const Tensor& x, const Tensor& weight) {
  if (!layer.is_convolution()) return at::linear(x, weight);
  return at::convolution(x, weight, {}, layer.stride, layer.padding, {1, 1},
                         layer.kind == LayerKind::TransposedConvolution, layer.output_padding, 1);
}

// Holds each element to the bound of a dot product: `unit` times the sum of the magnitudes of its terms.
Tensor expect_accurate(const Layer& layer, const Tensor& x, const Tensor& weight, double unit,
                       std::string_view engine) {
  const Tensor got = fused(layer, {}, {x, weight});
  EXPECT_EQ(last_engine(), engine);
  const Tensor exact = library_layer(layer, x.to(at::kDouble), weight.to(at::kDouble));
  const Tensor terms = library_layer(layer, x.to(at::kDouble).abs(), weight.to(at::kDouble).abs());
  EXPECT_TRUE(is_within(got, exact, terms * unit + (x.scalar_type() == at::kHalf ? 0x1p-24 : 0x1p-140)));
  return got;
}

constexpr double kFloat32Unit = 0x1p-19;
constexpr double kTf32Unit = 0x1p-9;

class EnginesTest : public OnHopper {
 protected:
  int64_t draw(int least, int most) { return std::uniform_int_distribution(least, most)(random_); }

  static Tensor powers_of_two(at::IntArrayRef sizes, int spread) {
    return at::exp2(((uniform(sizes) * 2 - 1) * spread).round());
  }

  // In both operands, dimension 0 of x and `weight_output` index outputs, and `weight_input` is summed over.
  static void expect_robust(const Layer& layer, const Tensor& x, const Tensor& weight, double unit,
                            std::string_view engine) {
    const int weight_input = layer.kind == LayerKind::TransposedConvolution ? 0 : 1;
    const auto along = [](const Tensor& values, const Tensor& like, int dimension) {
      std::vector<int64_t> sizes(like.dim(), 1);
      sizes[dimension] = -1;
      return values.view(sizes);
    };
    const auto expect = [&](const char* name, const Tensor& a, const Tensor& b) {
      SCOPED_TRACE(name);
      expect_accurate(layer, a, b, unit, engine);
    };
    expect("rows of very different size", x * along(powers_of_two({x.size(0)}, 50), x, 0),
           weight * along(powers_of_two({weight.size(1 - weight_input)}, 50), weight, 1 - weight_input));
    const Tensor spread = powers_of_two({x.size(1)}, 40);
    expect("small values with large partners", x * along(spread, x, 1),
           weight / along(spread, weight, weight_input));
    expect("a wide range everywhere", x * powers_of_two(x.sizes(), 30),
           weight * powers_of_two(weight.sizes(), 30));
    expect("sparse weights pick small values", x * powers_of_two(x.sizes(), 20),
           weight * (uniform(weight.sizes()) < 0.002));
    expect("huge x", x * 0x1p124, weight * 0x1p-20);
    expect("huge weights", x * 0x1p-20, weight * 0x1p124);
    expect("subnormal x", x * 0x1p-135, weight * 0x1p60);
    expect("subnormal weights", x * 0x1p60, weight * 0x1p-135);
    expect("tiny results", x * 0x1p-70, weight * 0x1p-60);
    expect("zeros", x * 0, weight);
    for (const float special : {INFINITY, -INFINITY, NAN}) {
      expect("not finite", x.masked_fill(uniform(x.sizes()) < 1e-4, special), weight);
    }
  }

  // One launch for each precision, with a few infinities so that the slow path runs too.
  static void expect_each_precision(const Layer& layer, const Tensor& clean, const Tensor& weight) {
    const char* split = layer.is_convolution() ? "sm90_split_conv" : "sm90_split_gemm";
    const char* direct = layer.is_convolution() ? "sm90_conv" : "sm90_gemm";
    const Tensor x = clean.masked_fill(uniform(clean.sizes()) < 3e-6, INFINITY);
    allow_tf32(false);
    expect_accurate(layer, x, weight.transpose(0, 1).contiguous().transpose(0, 1), kFloat32Unit, split);
    allow_tf32(true);
    expect_accurate(layer, x, weight, kTf32Unit, direct);
    for (const auto dtype : {at::kHalf, at::kBFloat16})
      expect_accurate(layer, x.to(dtype), weight.to(dtype), std::max(kTf32Unit, epsilon_of(dtype)), direct);
  }

 private:
  std::mt19937 random_{1};
};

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

TEST_F(EnginesTest, GemmDoesNotDriftOverLongPositiveSums) {
  const Tensor x = uniform({1024, 65536});
  const Tensor weight = uniform({1024, 65536});
  const Tensor got = expect_accurate(kLinearLayer, x, weight, 4 * kFloat32Unit, "sm90_split_gemm");
  const Tensor exact = at::linear(x.to(at::kDouble), weight.to(at::kDouble));
  EXPECT_LE(relative_error(got, exact), 1.25 * relative_error(at::linear(x, weight), exact));
}

TEST_F(EnginesTest, GemmKeepsTheRangeOfFloat32) {
  const Tensor x = normal({1001, 1028});
  const Tensor weight = normal({1999, 1028});
  expect_robust(kLinearLayer, x, weight, kFloat32Unit, "sm90_split_gemm");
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

TEST_F(EnginesTest, ConvolutionWritesPastTwoToThe31) {
  const Layer layer{LayerKind::TransposedConvolution, {2, 2}};
  const Tensor x = normal({130, 4, 255, 255}).to(at::kHalf);
  const Tensor weight = normal({4, 64, 4, 4}).to(at::kHalf);
  const Tensor all = fused(layer, {}, {x, weight});
  ASSERT_GT(all.numel(), int64_t{1} << 31);
  EXPECT_TRUE(all.slice(0, 129).equal(expect_accurate(layer, x.slice(0, 129), weight, 0x1p-10, "sm90_conv")));
}

}  // namespace
}  // namespace fusebench::ops
