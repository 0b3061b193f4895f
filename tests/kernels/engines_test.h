// What the tests of the Hopper engines share: a bound for each element, and the data that trouble scaled
// FP16.
#pragma once

#include <random>

#include "tests/kernels/support.h"

namespace fusebench::ops {

using at::Tensor;

constexpr Layer kLinearLayer{.kind = LayerKind::Linear};

inline Tensor library_layer(const Layer& layer, const Tensor& x, const Tensor& weight) {
  if (!layer.is_convolution()) return at::linear(x, weight);
  return at::convolution(x, weight, {}, layer.stride, layer.padding, {1, 1},
                         layer.kind == LayerKind::TransposedConvolution, layer.output_padding, 1);
}

// Holds each element to the bound of a dot product: `unit` times the sum of the magnitudes of its terms.
inline Tensor expect_accurate(const Layer& layer, const Tensor& x, const Tensor& weight, double unit,
                              std::string_view engine) {
  const Function product = [&](const Tensors& t) { return Tensors{library_layer(layer, t[0], t[1])}; };
  Tensor got = fuse(product, {std::string(engine)})({x, weight})[0];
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
    const Tensor kept = along(uniform({weight.size(1 - weight_input)}) < 0.5, weight, 1 - weight_input);
    expect("pruned rows against a wide range", x * powers_of_two(x.sizes(), 30), weight * kept);
    expect("a wide range with infinities",
           (x * powers_of_two(x.sizes(), 30)).masked_fill(uniform(x.sizes()) < 1e-4, INFINITY),
           weight * powers_of_two(weight.sizes(), 30));
    expect("one spike", x.masked_fill(x == x.max(), 1e12), weight);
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

}  // namespace fusebench::ops
