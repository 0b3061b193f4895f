// Sweeps, the box engine and all sinks on a GPU, against float64.
#include <set>

#include "kernels/ops/compute.h"
#include "kernels/ops/cuda_engines.h"
#include "tests/kernels/cluster_cases.h"
#include "tests/kernels/engines_test.h"

namespace fusebench::ops {
namespace {

class SinksTest : public EnginesTest, public testing::WithParamInterface<size_t> {
 protected:
  // With eight significant bits, which every precision multiplies exactly.
  static Tensors arguments_of(const ClusterCase& test, at::ScalarType dtype = at::kFloat) {
    Tensors arguments;
    for (const plan::Sizes& sizes : test.arguments)
      arguments.push_back((normal(sizes) / (arguments.size() == 1 ? 8 : 1)).to(at::kBFloat16).to(dtype));
    return arguments;
  }

  // The number of multiprocessors changes the tilings that are chosen.
  static size_t expect_each_schedule_right(const PlannedCluster& planned, double tolerance,
                                           int multiprocessors) {
    const auto schedules = schedules_for(planned.cluster, planned.inputs, {90, multiprocessors, true});
    for (const plan::Schedule& schedule : schedules) {
      SCOPED_TRACE(engines_of(schedule, "region"));
      const Tensors got = run_schedule(planned.cluster, schedule, planned.inputs);
      planned.expect_close(got, tolerance);
      const Tensors again = run_schedule(planned.cluster, schedule, planned.inputs);
      EXPECT_TRUE(at::allclose(got[0], again[0], 0, 0, /*equal_nan=*/true));
    }
    return schedules.size();
  }
};

using SmallSweepsTest = SinksTest;
TEST_P(SmallSweepsTest, AreRightInAnyLayoutAndPrecision) {
  const ClusterCase test = sweep_cases()[GetParam()];
  for (int layout = 0; layout < 3; ++layout) {
    SCOPED_TRACE(layout);
    Tensors arguments = in_layout(arguments_of(test), layout);
    if (layout == 2) arguments[0].view(-1)[5] = NAN;
    expect_each_schedule_right({test.function, arguments}, 2e-4, 132);
  }
  expect_each_schedule_right({test.function, arguments_of(test, at::kBFloat16)}, 0x1p-7, 132);
}
INSTANTIATE_TEST_SUITE_P(Case, SmallSweepsTest, testing::Range(size_t{0}, sweep_cases().size()),
                         [](const auto& test) { return sweep_cases()[test.param].name; });

using SmallSinksTest = SinksTest;
TEST_P(SmallSinksTest, AreRightInEachWay) {
  const ClusterCase test = sink_cases()[GetParam()];
  allow_tf32(true);
  Tensors arguments = arguments_of(test);
  EXPECT_EQ(expect_each_schedule_right({test.function, arguments, plan::Engine::Box}, 2e-4, 132), 3U);
  arguments[0].view(-1)[77] = NAN;
  expect_each_schedule_right({test.function, arguments, plan::Engine::Box}, 2e-4, 2);
  expect_each_schedule_right({test.function, arguments_of(test, at::kHalf), plan::Engine::Box}, 0x1p-7, 132);
}
INSTANTIATE_TEST_SUITE_P(Case, SmallSinksTest, testing::Range(size_t{0}, sink_cases().size()),
                         [](const auto& test) { return sink_cases()[test.param].name; });

using SmallLinearSinksTest = SinksTest;
TEST_P(SmallLinearSinksTest, AreRightInEachWayAndEngine) {
  const ClusterCase test = linear_sink_cases()[GetParam()];
  Tensors arguments = arguments_of(test);
  allow_tf32(false);
  for (const plan::Engine engine : {plan::Engine::SplitGemm, plan::Engine::Gemm})
    EXPECT_EQ(expect_each_schedule_right({test.function, arguments, engine}, 2e-4, 132), 3U);
  allow_tf32(true);
  arguments[0].view(-1)[77] = NAN;
  expect_each_schedule_right({test.function, arguments, plan::Engine::Gemm}, 2e-4, 2);
  expect_each_schedule_right({test.function, arguments_of(test, at::kHalf), plan::Engine::Gemm}, 0x1p-6, 132);
}
INSTANTIATE_TEST_SUITE_P(Case, SmallLinearSinksTest, testing::Range(size_t{0}, linear_sink_cases().size()),
                         [](const auto& test) { return linear_sink_cases()[test.param].name; });

using SummedLayersTest = EnginesTest;
TEST_F(SummedLayersTest, AreWithinTwoUnitsInTheLastPlaceOfWhatIsAddedUp) {
  const Function block = FUSEBENCH_GIVES(at::linear(t[0], t[1]).relu().sum(1));
  const Tensor x = normal({1024, 8192}), weight = normal({8192, 8192});
  const Tensor values = at::linear(x.to(at::kDouble), weight.to(at::kDouble)).relu();
  const Tensor units = at::exp2(values.log2().floor() - 23).sum(1);
  for (const char* engine : {"sm90_split_gemm", "sm90_gemm"}) {
    const Tensor errors = fuse(block, {engine})({x, weight})[0] - values.sum(1);
    EXPECT_LT((errors.norm() / units.norm()).item<double>(), 2) << engine;
  }
}

using BoxTest = SinksTest;
TEST_P(BoxTest, TakesAnyGeometryWithAnyTiling) {
  const int trial = static_cast<int>(GetParam());
  for (int skipped = 0; skipped < 20 * trial; ++skipped) draw(0, 1);
  const int rank = 1 + trial % 3;
  const bool is_transposed = trial % 2 == 1;
  const auto dtype = trial % 5 == 4 ? at::kBFloat16 : at::kFloat;
  const int64_t inputs = draw(1, trial % 4 < 2 ? 4 : 40), outputs = draw(2, trial % 4 == 0 ? 30 : 140);
  plan::Sizes x_sizes{60, inputs},
      weight_sizes{is_transposed ? inputs : outputs, is_transposed ? outputs : inputs};
  graph::Contraction layer{.kind = graph::Contraction::Kind::Convolution, .transposed = is_transposed};
  for (int axis = 0; axis < rank; ++axis) {
    x_sizes.push_back(draw(7, std::array{900, 50, 12}.at(rank - 1)));
    weight_sizes.push_back(draw(2, 4));
    layer.stride.push_back(draw(1, is_transposed || axis + 1 == rank ? 2 : 1));
    layer.padding.push_back(draw(0, 2));
    layer.dilation.push_back(is_transposed ? 1 : draw(1, 2));
    layer.output_padding.push_back(is_transposed ? draw(0, static_cast<int>(layer.stride.back()) - 1) : 0);
  }
  Tensor x = normal(x_sizes).to(dtype);
  x.view(-1)[3] = INFINITY;
  const Tensor weight = normal(weight_sizes).to(dtype);
  const auto convolve = [&](const Tensor& a, const Tensor& b) {
    return at::convolution(a.to(at::kDouble), b.to(at::kDouble), {}, layer.stride, layer.padding,
                           layer.dilation, is_transposed, layer.output_padding, 1);
  };
  at::globalContext().setUserEnabledCuDNN(
      false);  // It multiplies an infinity by the zeros between the phases.
  const Tensor exact = convolve(x, weight);
  const Tensor bound = convolve(x.abs(), weight.abs()) * std::max(kTf32Unit, epsilon_of(dtype));
  at::globalContext().setUserEnabledCuDNN(true);

  allow_tf32(true);
  const plan::Region region{
      layer, {.inputs = 1, .outputs = {epilogue::input_ref(0)}}, {}, {plan::dtype_of(dtype)}};
  const RegionTensors tensors(region, {x, weight});
  const auto plans = box_plans_for(layer_step_of(region, tensors, {90, 132, true}), {90, 132, true});
  ASSERT_FALSE(plans.empty());
  std::set<std::tuple<int, bool>> kinds;
  for (size_t i = 0; i < plans.size(); ++i) {
    const cuda::sm90::BoxPlan& plan = plans[(7 * i + trial) % plans.size()];
    if (!kinds.emplace(plan.tiling.warpgroups, plan.streams()).second) continue;
    const Tensor got = at::full_like(exact, 1e4, x.options(), at::MemoryFormat::Contiguous);
    const plan::BoxLaunch box{
        plan, plan_sink(plan, plan::layer_tail(region.tail, {}, 1, layout_of(got), 0), true).value().sink};
    const cuda::KernelName kernel = cuda::box_kernel(plan, box.sink);
    run_box(box, kernel, std::array{got.mutable_data_ptr()}, tensors);
    EXPECT_TRUE(is_within(got, exact, bound)) << kernel.instance;
  }
}
INSTANTIATE_TEST_SUITE_P(Trial, BoxTest, testing::Range(size_t{0}, size_t{12}));

using BoxStoresTest = EnginesTest;
TEST_F(BoxStoresTest, CoverLinesOfAnyWidth) {
  allow_tf32(true);
  for (const int64_t stride : {1, 2}) {
    for (const int64_t width : {18, 47, 63, 130}) {
      const Function layer = [&](const Tensors& t) {
        return Tensors{at::conv_transpose2d(t[0], t[1], {}, stride, 1)};
      };
      const Tensor x = normal({(int64_t{1} << 19) / (101 * width * stride * stride), 2, 101, width})
                           .to(at::kBFloat16)
                           .to(at::kFloat);
      const Tensor weight = normal({2, 40, 3, 3}).to(at::kBFloat16).to(at::kFloat);
      EXPECT_LT(
          (fuse(layer, {"sm90_box"})({x, weight})[0] - layer({x, weight})[0]).abs_().max().item<float>(),
          1e-4)
          << width;
    }
  }
}

using BoxQueueTest = EnginesTest;
TEST_F(BoxQueueTest, HandsOutEveryBoxWhetherOrNotTheWeightsFit) {
  allow_tf32(true);
  const Layer layer{LayerKind::Convolution, {1, 1}, {1, 1}};
  for (const auto& [inputs, kernel] : {std::pair{3, 3}, {64, 5}}) {
    expect_accurate(layer, normal({97, inputs, 70, 66}), normal({48, inputs, kernel, kernel}), kTf32Unit,
                    "sm90_box");
  }
}

using ClustersTest = EnginesTest;
TEST_F(ClustersTest, UpdateBuffersAndStandAsideForGradients) {
  const Function block = [](const Tensors& t) {
    return Tensors{at::relu(batch_norm_of(at::conv2d(t[0], t[1]), t[2], t[3], t[4]))};
  };
  const Fused fused = fuse(block);
  const Tensors ours{normal({4, 5, 19, 23}), normal({9, 5, 3, 3}), normal({9}), normal({9}), uniform({9})};
  Tensors theirs;
  for (const Tensor& tensor : ours) theirs.push_back(tensor.clone());
  for (const bool has_gradients : {false, false, true}) {
    ours[1].requires_grad_(has_gradients);
    const Tensor y = fused(ours)[0];
    EXPECT_EQ(last_plan().find("Moments") == std::string::npos, has_gradients) << last_plan();
    EXPECT_EQ(y.requires_grad(), has_gradients);
    EXPECT_TRUE(at::allclose(y, block(theirs)[0], 1e-4, 1e-4));
    for (const int buffer : {3, 4}) EXPECT_TRUE(at::allclose(ours[buffer], theirs[buffer], 1e-5, 1e-5));
  }
}

}  // namespace
}  // namespace fusebench::ops
