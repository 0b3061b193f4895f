// Clusters and their schedules, on the host.
#include <numeric>
#include <random>
#include <set>

#include "kernels/plan/box_costs.h"
#include "tests/kernels/host_launches.h"

namespace fusebench::ops {
namespace {

constexpr plan::Gpu kH100{90, 132, true};

Tensors drawn_arguments(const std::vector<plan::Sizes>& all) {
  at::manual_seed(1);
  Tensors arguments;
  for (const plan::Sizes& sizes : all) arguments.push_back(at::randn(sizes));
  return arguments;
}

std::string engines_on_an_h100(const Function& function, const std::vector<plan::Sizes>& sizes) {
  const PlannedCluster planned(function, drawn_arguments(sizes));
  return engines_of(schedules_for(planned.cluster, planned.inputs, kH100).at(0), "");
}

TEST(Schedules, ComputeWhatTheFunctionDoesInAnyLayout) {
  for (const auto& [name, sizes, function] : sweep_cases()) {
    for (int layout = 0; layout < 3; ++layout) {
      SCOPED_TRACE(testing::Message() << name << " in layout " << layout);
      const PlannedCluster planned(function, in_layout(drawn_arguments(sizes), layout));
      planned.expect_close(run_on_host(planned, schedules_for(planned.cluster, planned.inputs, kH100).at(0)),
                           2e-4);
    }
  }
}

TEST(Schedules, ComputeWhatTheFunctionDoesThroughTheSinkOfEachGemm) {
  if (!FUSEBENCH_HAS_CUDA) GTEST_SKIP() << "this build has no engines";
  for (const auto& [name, sizes, function] : linear_sink_cases()) {
    for (const plan::Engine engine : {plan::Engine::SplitGemm, plan::Engine::Gemm}) {
      SCOPED_TRACE(testing::Message() << name << " by " << name_of(engine));
      const PlannedCluster planned(function, drawn_arguments(sizes), engine);
      std::vector<plan::Schedule> schedules = schedules_for(planned.cluster, planned.inputs, kH100);
      std::erase_if(schedules, std::not_fn(&plan::Schedule::has_sink));
      EXPECT_EQ(schedules.size(), 2U);
      for (const plan::Schedule& schedule : schedules)
        planned.expect_close(run_on_host(planned, schedule), 2e-4);
    }
  }
}

// Reductions, reshapes and broadcasts, as `seed` picks them.
Tensors random_steps(const Tensors& t, unsigned seed) {
  std::mt19937 random(seed);
  const auto below = [&](int64_t count) { return static_cast<int64_t>(random() % count); };
  const auto divisor_of = [&](int64_t size) { return std::gcd(size, 2 + below(5)); };
  at::Tensor y = at::softmax(t[0] * 2, below(t[0].dim()));
  for (int step = 0; step < 6 && y.dim() > 1; ++step) {
    const int64_t d = below(y.dim());
    std::vector<int64_t> sizes = y.sizes().vec();
    const int64_t part = divisor_of(sizes[d]);
    switch (below(7)) {
      case 0:
        y = y - y.amax(d, true);
        break;
      case 1:
        y = y.mean(d, below(2) == 0);
        break;
      case 2:
        y = at::group_norm(y, divisor_of(sizes[1]), {}, {}, /*eps=*/1);
        break;
      case 3:
        if (y.dim() == 4) y = at::avg_pool2d(y, {1 + below(sizes[2]) % 3, 1 + below(sizes[3]) % 3});
        break;
      case 4:
        sizes[d] /= part, sizes[below(y.dim())] *= part;
        y = y.reshape(sizes);
        break;
      default:
        y = at::sin(y) + at::logsumexp(y, d, true);
    }
  }
  return {y * 3};
}

TEST(Schedules, ComputeRandomSteps) {
  for (unsigned seed = 0; seed < 150; ++seed) {
    SCOPED_TRACE(seed);
    const plan::Sizes sizes = seed % 4 == 0 ? plan::Sizes{2, 6, 3, 4, 5} : plan::Sizes{3, 6, 10, 9};
    const PlannedCluster planned([=](const Tensors& t) { return random_steps(t, seed); },
                                 in_layout(drawn_arguments({sizes}), static_cast<int>(seed % 3)));
    const Tensors got = run_on_host(planned, schedules_for(planned.cluster, planned.inputs, kH100).at(0));
    EXPECT_TRUE(is_within(got[0], planned.exact[0], planned.exact[0].abs() * 1e-5 + 1e-4));
  }
}

TEST(Schedules, TreatNanAndInfinitiesAsLibtorchDoes) {
  const at::Tensor x = at::randn({6, 40});
  x[0][3] = NAN, x[1][39] = INFINITY, x[2][0] = -INFINITY, x[3] = -INFINITY, x[4] = 0x1p127;
  const PlannedCluster planned(FUSEBENCH_GIVES(at::amax(t[0] * 1, 1)), {x});
  planned.expect_close(run_on_host(planned, schedules_for(planned.cluster, {x}, kH100).at(0)), 0);
  for (const Function& function : std::vector<Function>{
           FUSEBENCH_GIVES(at::logsumexp(t[0], 1)), FUSEBENCH_GIVES(at::softmax(t[0] * 1, 1)),
           FUSEBENCH_GIVES(at::log_softmax(t[0] * 1, 1)), FUSEBENCH_GIVES(at::layer_norm(t[0] * 1, {40}))}) {
    const PlannedCluster other(function, {x});
    other.expect_close(run_on_host(other, schedules_for(other.cluster, {x}, kH100).at(0)), 1e-5);
  }
}

TEST(Schedules, TakeOneSweepForARowAndWhatFollowsIt) {
  for (const auto& [name, sizes, function] : sweep_cases()) {
    const std::set<std::string> single{"max_pool", "softmax", "layer_norm", "residual_rms_norm"};
    if (single.contains(name)) {
      EXPECT_EQ(engines_on_an_h100(function, sizes), "sweep") << name;
    }
  }
}

TEST(Clusters, LeaveWhatTheyCannotDo) {
  const auto has_cluster = [](const Function& function, at::ScalarType dtype = at::kFloat) {
    const graph::Graph graph = graph::record(function, {at::randn({2, 4, 9, 9}).to(dtype)}).graph;
    const plan::Plan plan = plan::make_plan(graph, {.can_sweep = [](c10::Device) { return true; }});
    return std::ranges::any_of(plan.steps, [](const plan::Step& step) { return step.cluster.has_value(); });
  };
  EXPECT_TRUE(has_cluster(FUSEBENCH_GIVES(at::max_pool2d(t[0], 2))));
  EXPECT_FALSE(has_cluster(FUSEBENCH_GIVES(at::max_pool2d(t[0], 2)), at::kDouble));
  EXPECT_FALSE(has_cluster(FUSEBENCH_GIVES(at::max_pool2d(t[0], 3, 2))));
  EXPECT_FALSE(has_cluster(FUSEBENCH_GIVES(at::max_pool2d(t[0], 2, 2, 1))));
  EXPECT_FALSE(has_cluster(FUSEBENCH_GIVES(at::max_pool2d(t[0], 2, 2, 0, 1, /*ceil_mode=*/true))));
  EXPECT_FALSE(has_cluster(FUSEBENCH_GIVES(at::adaptive_avg_pool2d(t[0], {2, 2}))));
  EXPECT_FALSE(has_cluster(FUSEBENCH_GIVES(std::get<1>(at::max(t[0] * 2, 1)))));
  EXPECT_FALSE(has_cluster(FUSEBENCH_GIVES(at::softmax(t[0], 1))));
  EXPECT_FALSE(has_cluster([](const Tensors& t) {
    const at::Tensor y = at::softmax(t[0] * 2, 1);
    return Tensors{y, y.flatten()};
  }));
}

TEST(Clusters, TakeALinearLayerOnlyForASink) {
  const Function block = FUSEBENCH_GIVES(at::softmax(at::linear(t[0], t[1]), 1).sum(0));
  const graph::Graph graph = graph::record(block, drawn_arguments({{8, 16}, {24, 16}})).graph;
  for (const bool has_sink : {false, true}) {
    const plan::Plan plan =
        plan::make_plan(graph, {.can_sweep = [](c10::Device) { return true; },
                                .engine_of = [](const auto&, const auto&) { return "libtorch+cuda_pass"; },
                                .has_sink = [=](const auto&, const auto&) { return has_sink; }});
    const std::string text = describe(plan, graph);
    EXPECT_EQ(text.starts_with("fused linear; Exponentials"), has_sink) << text;
    EXPECT_EQ(text.starts_with("fused Exponentials"), !has_sink) << text;
    EXPECT_EQ(text.ends_with("no engine is faster than the library"), !has_sink) << text;
  }
}

TEST(Clusters, TakeNoLinearLayerThatOthersNeedOrWhoseInputIsOverwritten) {
  const auto layers_taken = [](const Function& function) {
    const graph::Graph graph = graph::record(function, drawn_arguments({{8, 16}, {24, 16}})).graph;
    const plan::Plan plan = plan::make_plan(graph, {.can_sweep = [](c10::Device) { return true; }});
    return std::ranges::count_if(plan.steps,
                                 [](const plan::Step& step) { return step.cluster && step.cluster->region; });
  };
  const auto with_y = [&](const auto& rest) {
    return layers_taken([&](const Tensors& t) { return rest(t, at::linear(t[0], t[1])); });
  };
  using Y = const at::Tensor&;
  EXPECT_EQ(with_y([](const Tensors& t, Y y) {
              const at::Tensor other = at::linear(t[1], t[0]);
              return Tensors{y.view({8, 3, 8}).amax(2), other.sum(1)};
            }),
            2);
  EXPECT_EQ(with_y([](const Tensors&, Y y) { return Tensors{y, y.logsumexp(1)}; }), 0);
  EXPECT_EQ(with_y([](const Tensors&, Y y) { return Tensors{y.view({8, 3, 8}), y.logsumexp(1)}; }), 0);
  EXPECT_EQ(with_y([](const Tensors&, Y y) { return Tensors{y.t().cumsum(0), y.logsumexp(1)}; }), 0);
  EXPECT_EQ(with_y([](const Tensors& t, Y y) { return Tensors{y, t[0].logsumexp(1)}; }), 0);
  EXPECT_EQ(with_y([](const Tensors& t, Y y) { return Tensors{t[0].zero_(), y.logsumexp(1)}; }), 0);
}

TEST(Regions, KnowWhetherTheirResultsAreAddedUp) {
  const auto is_summed = [](const Function& function) {
    const graph::Graph graph = graph::record(function, drawn_arguments({{8, 16}, {24, 16}})).graph;
    return plan::decode(encode(plan::make_plan(graph, {}).steps.at(0).region.value())).is_summed;
  };
  EXPECT_TRUE(is_summed(FUSEBENCH_GIVES(at::linear(t[0], t[1]).relu().view({8, 12, 2}).amax(2).sum(1))));
  EXPECT_FALSE(is_summed(FUSEBENCH_GIVES(at::linear(t[0], t[1]).relu().amax(1))));
  EXPECT_FALSE(is_summed(FUSEBENCH_GIVES(at::softmax(at::linear(t[0], t[1]), 1).mean())));
}

TEST(Regions, StillReadTheTextThatCompiledGraphsHold) {
  const std::string text =
      "2 1 1 1 2 2 2 2 1 1 2 1 1 2 1 1 2 2 21 0 -1 -2 -1 -4616189618054758400 0 11 0 0 0 0 0 0 1 1 1 0 1 0 0 "
      "0 ";
  EXPECT_EQ(encode(plan::decode(text)), text);
}

TEST(Clusters, RefuseTextThatDescribesNone) {
  const std::string text =
      encode(PlannedCluster(sweep_cases()[0].function, drawn_arguments(sweep_cases()[0].arguments)).cluster);
  for (size_t length = 0; length < text.size(); ++length)
    EXPECT_THROW(plan::decode_cluster(text.substr(0, length)), std::invalid_argument);
  plan::Cluster cluster = plan::decode_cluster(text);
  EXPECT_THROW(schedules_for(cluster, {at::ones({3, 5, 13, 18})}, kH100), c10::Error);
  cluster.outputs[0].strides[0] += 1;
  EXPECT_THROW(plan::decode_cluster(encode(cluster)), std::invalid_argument);
}

// Each tap's slot must hold the very input that its weight multiplies.
void expect_taps_right(const cuda::sm90::BoxPlan& plan) {
  const auto& [z, y, x] = plan.sides;
  int seen = 0;
  for (int index = 0; index < z.spread * y.spread * x.spread; ++index) {
    const int pass = index / (z.phases * y.phases * x.phases),
              phase = index % (z.phases * y.phases * x.phases);
    const std::array phases{pass / y.passes() + phase / x.phases / y.phases,
                            pass % y.passes() + phase / x.phases % y.phases, phase % x.phases};
    for (int tap = 2 * plan.geometry.first_tap[index]; tap < 2 * plan.geometry.first_tap[index + 1]; ++tap) {
      const std::array<int, 2> weights = plan.tap_weights.at(tap / 2);
      if (tap % 2 == 1 && weights[0] == weights[1]) continue;
      const uint32_t word = plan.geometry.taps[tap / 2];
      int slot = static_cast<int>((word & 0xFFFFU) + tap % 2 * (word >> 16U));
      const auto take = [&](int count) { return std::exchange(slot, slot / count) % count; };
      std::array<int, 3> places{};
      places[2] = take(plan.line_slots()), places[1] = take(y.cells + y.halo),
      places[0] = take(z.cells + z.halo);
      for (int a = 0; a < 3; ++a) {
        const cuda::sm90::Axis& axis = plan.shape.axes[a];
        const int input = places.at(a) * axis.stride + take(axis.stride) + plan.geometry.axes[a].lowest_tap;
        const auto along = static_cast<int>(weights.at(tap % 2) / axis.weight_stride % axis.kernel);
        ASSERT_EQ(input * axis.spread, phases.at(a) - axis.padding + along * axis.dilation);
      }
      ++seen;
    }
  }
  EXPECT_EQ(seen, plan.shape.taps());
}

TEST(BoxPlans, GiveEachTapItsSlotAndFitSharedMemory) {
  std::mt19937 random(1);
  const auto draw = [&](int least, int most) { return std::uniform_int_distribution(least, most)(random); };
  size_t plans = 0;
  for (int trial = 0; trial < 40; ++trial) {
    cuda::sm90::ProductShape shape{2, trial % 2 == 0 ? 3 : draw(5, 64), draw(2, 140)};
    int64_t taps = 1;
    for (int a = 2; a >= 0; --a) {
      const bool spreads = trial % 3 == 0;
      shape.axes[a] = {
          40, 40,   draw(2, 4),     spreads ? 1 : draw(1, 2), draw(0, 3), spreads ? 1 : draw(1, 2),
          1,  taps, spreads ? 2 : 1};
      taps *= shape.axes[a].kernel;
    }
    for (const auto& plan : plan::box_plans(shape, cuda::sm90::Products::Tf32)) {
      expect_taps_right(plan);
      EXPECT_LE(plan.shared_bytes() * plan.tiling.blocks_in_an_sm, cuda::kHopperSharedBytes);
      ++plans;
    }
  }
  EXPECT_GT(plans, 300U);
}

}  // namespace
}  // namespace fusebench::ops
