// cuDNN's fused call as an engine.
#include "kernels/ops/cudnn.h"

#include "tests/kernels/engines_test.h"
#include "tools/fit_layers.h"

namespace fusebench::ops {
namespace {

class CudnnTest : public EnginesTest {
 protected:
  void SetUp() override {
    EnginesTest::SetUp();
    if (!IsSkipped() && at::Context::versionCuDNN() < 91900) GTEST_SKIP() << "cuDNN is older than 9.19";
  }

  static Tensors tensors_of(const plan::FitLayer& layer, at::ScalarType dtype) {
    const auto drawn = [&](int64_t count, int64_t side) {
      return (normal({count, side, side, layer.in_channels}) / 4).to(dtype).permute({0, 3, 1, 2});
    };
    return {drawn(layer.batch, layer.size), drawn(layer.out_channels, layer.kernel),
            normal({layer.out_channels}).to(dtype)};
  }
};

TEST_F(CudnnTest, PassesNanOnAndReadsNothingThatWasInItsResult) {
  const std::vector<plan::FitLayer> layers = plan::cudnn_layers();
  for (size_t i = 0; i < 24; ++i) {
    SCOPED_TRACE(i);
    const plan::FitLayer& layer = layers[i];
    const Tensors tensors = tensors_of(layer, i % 2 == 0 ? at::kBFloat16 : at::kHalf);
    tensors[0][0][3][2][2] = NAN, tensors[0][-1][5][6][6] = INFINITY;
    const Function block = [&](const Tensors& t) {
      return Tensors{at::relu(at::conv2d(t[0], t[1], t[2], layer.stride, layer.padding))};
    };
    const Fused fused = fuse(block, {"cudnn"});
    const Tensor exact = block(leaves_of(tensors, at::kDouble))[0].detach();
    fused(tensors)[0].fill_(NAN);
    const Tensor got = fused(tensors)[0];
    EXPECT_EQ(last_engine(), "cudnn");
    EXPECT_EQ(got.strides(), block(tensors)[0].strides());
    EXPECT_TRUE(is_within(got, exact, (exact.nan_to_num(0, 0) + 1) * epsilon_of(got.scalar_type())));
  }
}

TEST_F(CudnnTest, IsAskedWhetherItsKernelForTheseSizesPassesNanOn) {
  const plan::Region region{{.kind = graph::Contraction::Kind::Convolution,
                             .has_bias = true,
                             .stride = {1, 1},
                             .padding = {0, 0},
                             .dilation = {1, 1},
                             .output_padding = {0, 0}},
                            {.inputs = 1}};
  // Version 9.19 gives zeros for the odd one.
  for (const plan::FitLayer& layer : {plan::FitLayer{65, 255, 63, 55}, plan::FitLayer{64, 256, 64, 56}}) {
    const RegionTensors tensors(region, tensors_of(layer, at::kBFloat16));
    const bool answer = cudnn_passes_nan_on(region.layer, tensors);
    tensors.x[3][2][1][1] = NAN;
    EXPECT_EQ(answer, run_cudnn(region.layer, tensors)[3][0][1][1].isnan().item<bool>()) << layer.in_channels;
  }
}

TEST_F(CudnnTest, RefusesAnotherTailOrLayout) {
  Tensors tensors = tensors_of({2, 32, 32, 9, 3}, at::kBFloat16);
  const auto run = [&](double slope) {
    return fuse(
        [=](const Tensors& t) { return Tensors{at::leaky_relu(at::conv2d(t[0], t[1], t[2]), slope)}; },
        {"cudnn"})(tensors);
  };
  EXPECT_NO_THROW(run(0));
  EXPECT_THROW(run(0.1), std::exception);
  tensors[0] = tensors[0].contiguous();
  EXPECT_THROW(run(0), std::exception);
}

}  // namespace
}  // namespace fusebench::ops
