// Each Hopper engine, forced onto ragged shapes, with each kind of tail.
#include "tests/kernels/support.h"

namespace fusebench::ops {
namespace {

enum class Kind { Linear, WholeGroups, Convolution, Transposed, ChannelsLast, Thin };

struct Forced {
  const char *name, *engine;
  at::ScalarType dtype;
  double tolerance;
  Kind kind = Kind::Linear;
};

class EngineTailsTest : public OnHopper, public testing::WithParamInterface<Forced> {
 protected:
  using Tail = Tensors (*)(const at::Tensor& y, const Tensors& t);

  // After the layer's come a tensor like the result, one for each channel, one for each row, and a mask.
  static std::string engine_after_checking(Tail tail) {
    const auto [name, engine, dtype, tolerance, kind] = GetParam();
    const bool convolves = kind != Kind::Linear && kind != Kind::WholeGroups;
    const bool transposed = kind == Kind::Transposed;
    allow_tf32(kind != Kind::Thin && !std::string_view(name).starts_with("split"));
    const auto layer = [&](const Tensors& t) {
      if (!convolves) return at::linear(t[0], t[1], t[2]);
      return transposed ? at::conv_transpose2d(t[0], t[1], t[2], 2, 1, 1)
                        : at::conv2d(t[0], t[1], t[2], 1, 1);
    };
    const int64_t features = kind == Kind::WholeGroups ? 288 : 270;
    Tensors t{normal({131, 328}), normal({features, 328}) / 18, normal({features})};
    const int64_t channels = kind == Kind::ChannelsLast ? 28 : 27;
    const int64_t inputs = kind == Kind::Thin ? 3 : 19;
    if (convolves)
      t = {normal({3, inputs, 21, 37}),
           normal({transposed ? inputs : channels, transposed ? channels : inputs, 3, 3}) / 13,
           normal({channels})};
    if (kind == Kind::ChannelsLast) t[0] = t[0].contiguous(at::MemoryFormat::ChannelsLast);
    const at::Tensor y = layer(t);
    t.push_back(at::randn_like(y));
    t.push_back(convolves ? normal({channels, 1, 1}) : normal({features}));
    t.push_back(convolves ? normal({3, 1, 1, 1}) : normal({131, 1}));
    for (at::Tensor& tensor : t) tensor = tensor.to(dtype);
    t.push_back(at::randn_like(y) > 1);
    const Function function = [&](const Tensors& tensors) { return tail(layer(tensors), tensors); };
    const Fused fused = fuse(function, {engine});
    expect_same(fused, function, t, tolerance);
    fused(t);
    return std::string(last_engine());
  }
};

TEST_P(EngineTailsTest, AChain) {
  const Tail tail = [](const at::Tensor& y, const Tensors& t) {
    return Tensors{(at::gelu(y * t[4]) / 2).tanh()};
  };
  EXPECT_EQ(engine_after_checking(tail), GetParam().engine);
}

TEST_P(EngineTailsTest, OperandsOfEveryShape) {
  const Tail tail = [](const at::Tensor& y, const Tensors& t) {
    return Tensors{(at::silu(y) * t[3] + y * t[4] - t[5]).masked_fill(t[6], 2)};
  };
  EXPECT_EQ(engine_after_checking(tail), GetParam().engine);
}

TEST_P(EngineTailsTest, TwoOutputs) {
  const Tail tail = [](const at::Tensor& y, const Tensors& t) { return Tensors{y.sigmoid() + t[3], y}; };
  EXPECT_EQ(engine_after_checking(tail), std::string(GetParam().engine) + "+cuda_pass");
}

INSTANTIATE_TEST_SUITE_P(
    Engine, EngineTailsTest,
    testing::Values(Forced{"split_gemm", "sm90_split_gemm", at::kFloat, 1e-5},
                    Forced{"split_streamed", "sm90_gemm", at::kFloat, 1e-5},
                    Forced{"split_streamed_conv", "sm90_gemm", at::kFloat, 2e-5, Kind::Convolution},
                    Forced{"tf32_channels_last", "sm90_gemm", at::kFloat, 3e-3, Kind::ChannelsLast},
                    Forced{"bf16_channels_last", "sm90_gemm", at::kBFloat16, 3e-2, Kind::ChannelsLast},
                    Forced{"fp16_streamed_conv", "sm90_gemm", at::kHalf, 5e-3, Kind::Convolution},
                    Forced{"tf32_gemm", "sm90_gemm", at::kFloat, 3e-3},
                    Forced{"fp16_gemm", "sm90_gemm", at::kHalf, 5e-3},
                    Forced{"bf16_gemm", "sm90_gemm", at::kBFloat16, 3e-2},
                    Forced{"fp16_vectors", "sm90_gemm", at::kHalf, 5e-3, Kind::WholeGroups},
                    Forced{"split_conv", "sm90_split_conv", at::kFloat, 2e-5, Kind::Convolution},
                    Forced{"split_transposed", "sm90_split_conv", at::kFloat, 2e-5, Kind::Transposed},
                    Forced{"fp32_direct", "cuda_direct", at::kFloat, 1e-5, Kind::Thin},
                    Forced{"tf32_conv", "sm90_conv", at::kFloat, 3e-3, Kind::Convolution},
                    Forced{"tf32_transposed", "sm90_conv", at::kFloat, 3e-3, Kind::Transposed},
                    Forced{"fp16_conv", "sm90_conv", at::kHalf, 5e-3, Kind::Convolution},
                    Forced{"bf16_transposed", "sm90_conv", at::kBFloat16, 3e-2, Kind::Transposed}),
    [](const auto& test) { return test.param.name; });

}  // namespace
}  // namespace fusebench::ops
