// The direct engine: its threads' code run on the host, and then its kernel, on the same random layers.
#include <random>

#include "kernels/cuda/direct_plan.h"
#include "kernels/cuda/direct_thread.h"
#include "kernels/ops/chains.h"
#include "kernels/ops/layer_shapes.h"
#include "tests/kernels/support.h"

namespace fusebench::ops {
namespace {

namespace direct = cuda::direct;

// tanh(convolution * scale) + residual, with any geometry, and tensors that have gaps full of NaN.
struct ThinLayer {
  ThinLayer(int64_t channels, const std::vector<int64_t>& kernel, std::mt19937& random, at::Device device) {
    const auto draw = [&](int64_t least, int64_t most) {
      return std::uniform_int_distribution(least, most)(random);
    };
    const auto spaced = [&](std::vector<int64_t> sizes) {
      const int64_t step = draw(1, 2);
      for (int64_t& size : sizes) size = size * step + 2;
      at::Tensor view = at::full(sizes, NAN, at::device(device));
      for (int64_t i = 0; i < view.dim(); ++i) view = view.slice(i, 1, -1, step);
      return view.normal_(0, 0.5);
    };
    layer.transposed = draw(0, 3) == 0;
    const int64_t outputs = draw(0, 2) == 0 ? draw(60, 140) : draw(2, 20);
    std::vector<int64_t> x_sizes{draw(1, 3), channels};
    std::vector<int64_t> weight_sizes{layer.transposed ? channels : outputs,
                                      layer.transposed ? outputs : channels};
    for (const int64_t taps : kernel) {
      layer.stride.push_back(layer.transposed ? 1 : draw(1, 3));
      layer.dilation.push_back(draw(1, 2));
      layer.padding.push_back(draw(0, 3));
      layer.output_padding.push_back(layer.transposed ? draw(0, layer.dilation.back() - 1) : 0);
      x_sizes.push_back(2 * taps + 6 + draw(0, std::array{900, 30, 4}.at(kernel.size() - 1)));
      weight_sizes.push_back(taps);
    }
    tensors = {spaced(x_sizes), spaced(weight_sizes), at::randn({outputs}, at::device(device))};
    std::vector<int64_t> by_channel(kernel.size() + 1, 1);
    by_channel[0] = outputs;
    tensors.push_back(at::rand(by_channel, at::device(device)));
    std::vector<int64_t> residual_sizes = convolve(tensors).sizes().vec();
    if (draw(0, 1) == 0) residual_sizes[draw(0, 1)] = 1;
    tensors.push_back(at::randn(residual_sizes, at::device(device)));
  }

  [[nodiscard]] at::Tensor convolve(const Tensors& t) const {
    return at::convolution(t[0], t[1], t[2], layer.stride, layer.padding, layer.dilation, layer.transposed,
                           layer.output_padding, 1);
  }

  Tensors operator()(const Tensors& t) const { return {(convolve(t) * t[3]).tanh() + t[4]}; }

  [[nodiscard]] testing::AssertionResult has_result(const at::Tensor& got) const {
    const Tensors wide = leaves_of(tensors, at::kDouble);
    const at::Tensor terms = convolve({wide[0].abs(), wide[1].abs(), wide[2].abs()});
    return is_within(got, (*this)(wide)[0], (terms + wide[4].abs()) * 0x1p-21);
  }

  graph::Contraction layer{.kind = graph::Contraction::Kind::Convolution, .has_bias = true};
  Tensors tensors;
};

struct ChainAndResidual {
  template <int N, class Parameter, class PlaceOf>
  static void apply(const direct::Arguments& args, float (&values)[N], const Parameter& parameter,
                    const PlaceOf& place_of) {
    epilogue::apply(args.chain, values, parameter);
    const epilogue::TailInput& residual = args.tail.inputs[1];
    for (int i = 0; i < N; ++i) {
      const epilogue::Place place = place_of(i);
      ASSERT_LT(place.outer, args.plan.shape.batch);
      ASSERT_LT(place.channel, args.plan.shape.out_channels);
      values[i] += static_cast<const float*>(residual.data)[residual.index(residual.access, place)];
    }
  }
};

template <class Filter>
void run_blocks(const direct::Arguments& args) {
  for (int block = 0; block < args.plan.blocks; ++block) {
    direct::Tables<Filter> tables;
    std::memset(&tables, 0xFF, sizeof tables);
    for (int thread = 0; thread < direct::kThreads; ++thread)
      direct::Thread<Filter>(args, block, thread).fill(tables);
    for (int thread = 0; thread < direct::kThreads; ++thread)
      direct::Thread<Filter>(args, block, thread).template compute<ChainAndResidual>(tables);
  }
}

template <int kChannels, int kDepth, int kHeight, int kWidth>
void expect_right_on_the_host(size_t rank, std::mt19937& random) {
  std::vector<int64_t> kernel{kDepth, kHeight, kWidth};
  kernel.erase(kernel.begin(), kernel.end() - static_cast<int64_t>(rank));
  for (int trial = 0; trial < 12; ++trial) {
    const ThinLayer thin(kChannels, kernel, random, at::kCPU);
    const plan::Region region{.layer = thin.layer, .tail = {.inputs = 1}};
    const RegionTensors tensors(region, {thin.tensors[0], thin.tensors[1], thin.tensors[2]});
    SCOPED_TRACE(testing::Message() << "x " << tensors.x.sizes() << ", weight " << tensors.weight.sizes());
    const direct::Plan plan =
        plan::choose_engine(shapes_of(region, tensors), {90, 132, true}, plan::Engine::Direct).direct.value();
    ASSERT_EQ(cuda::direct_kernel(plan.shape, {}).instance,
              c10::str("direct::convolve<direct::Filter<", kChannels, ",", kDepth, ",", kHeight, ",", kWidth,
                       ">,FixedChain<>>"));

    std::vector<int64_t> sizes = thin.convolve(thin.tensors).sizes().vec();
    sizes[0] += 2;
    const at::Tensor guarded = at::full(sizes, 77.0);
    const at::Tensor output = guarded.slice(0, 1, -1);
    Tensors operands{thin.tensors[4]};
    epilogue::TailPass tail{.input_count = 2};
    describe_inputs(thin.layer, output, operands, 1, tail);
    const Chain chain{.size = 2, .steps = {{Op::MultiplyParameter}, {Op::Tanh}}};
    run_blocks<direct::Filter<kChannels, kDepth, kHeight, kWidth>>(direct::arguments_of(
        plan, tensors.x.const_data_ptr(), first_tap_of(tensors.weight, plan.shape), output.mutable_data_ptr(),
        {.epilogue = make_epilogue(chain, tensors.bias, thin.tensors[3]), .tail = &tail}));
    EXPECT_TRUE(thin.has_result(output));
    EXPECT_TRUE(guarded[0].eq(77).logical_and(guarded[-1].eq(77)).all().item<bool>());
  }
}

TEST(DirectEngine, ItsThreadsComputeAnyThinLayerOnTheHost) {
  at::manual_seed(1);
  std::mt19937 random(1);
  expect_right_on_the_host<3, 1, 3, 3>(2, random);
  expect_right_on_the_host<1, 1, 1, 10>(1, random);
  expect_right_on_the_host<2, 2, 3, 5>(3, random);
  expect_right_on_the_host<64, 1, 1, 1>(2, random);
}

class DirectTest : public OnHopper {};

TEST_F(DirectTest, SmallLayersOfAnyGeometry) {
  std::mt19937 random(1);
  for (const auto& [channels, kernel] :
       {std::pair<int64_t, std::vector<int64_t>>{3, {3, 3}}, {1, {10}}, {2, {2, 3, 5}}, {64, {1, 1}}}) {
    for (int trial = 0; trial < 6; ++trial) {
      const ThinLayer thin(channels, kernel, random, at::kCUDA);
      EXPECT_TRUE(thin.has_result(fuse(thin, {"cuda_direct"})(thin.tensors)[0]));
      EXPECT_EQ(last_engine(), "cuda_direct");
    }
  }
}

TEST_F(DirectTest, WritesPastTwoToThe31) {
  const Function stem = [](const Tensors& t) { return Tensors{at::conv2d(t[0], t[1], {}, 2, 1).relu()}; };
  const at::Tensor x = normal({130, 3, 1024, 1024});
  const at::Tensor weight = normal({64, 3, 3, 3});
  const at::Tensor all = fuse(stem, {"cuda_direct"})({x, weight})[0];
  ASSERT_GT(all.numel(), int64_t{1} << 31);
  const at::Tensor exact = stem({x.slice(0, 129).to(at::kDouble), weight.to(at::kDouble)})[0];
  EXPECT_LE(relative_error(all.slice(0, 129), exact), 2 * epsilon_of(at::kFloat));
}

}  // namespace
}  // namespace fusebench::ops
