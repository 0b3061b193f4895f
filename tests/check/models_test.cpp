// The descriptors, the registry, and a new model made as docs/models.md says.
#include <ATen/TensorOperators.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/mish.h>
#include <gmock/gmock.h>

#include <regex>

#include "bench/check/inputs/arguments.h"
#include "bench/models/composed.h"
#include "bench/models/families.h"
#include "kernels/graph/record.h"
#include "kernels/ops/call.h"
#include "kernels/plan/plan.h"
#include "tests/check/verdicts.h"

namespace fusebench::check {
namespace {

Problem documented(const std::string& model) { return make_problem(builtins().model(model), "documented"); }

at::Tensor linear_scale_mish(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias,
                             const at::Tensor& p) {
  return at::mish(at::linear(x, weight, bias) * 0.5 + p);
}

TEST(Models, HaveTheirDocumentedWork) {
  EXPECT_GE(builtins().models().size(), 115U);
  EXPECT_NEAR(least_bytes(documented("hardtanh"), Precision::fp32), 12.9e9, 0.05e9);
  EXPECT_NEAR(documented("linear_relu_divide").flops, 137e9, 0.5e9);
  EXPECT_NEAR(documented("conv_transpose_subtract_tanh").flops, 275e9, 0.5e9);
  EXPECT_NEAR(least_bytes(documented("conv_transpose_subtract_tanh"), Precision::fp32), 2.69e9, 0.005e9);
}

TEST(Models, DeclareTheWorkOfTheirReferencesGraphs) {
  for (const Model& model : builtins().models()) {
    const Problem problem = make_problem(model, "ragged");
    if (is_block(model)) continue;
    const Tensors arguments = ArgumentSource(problem, at::kFloat).make(problem, {});
    const graph::Work work = work_of(graph::record(model.reference(problem), arguments).graph);
    EXPECT_EQ(problem.elements, work.elements) << model.name;
    EXPECT_EQ(problem.flops, work.flops) << model.name;
  }
}

TEST(Models, AreOneRegionEachAndTheSameAsTheirOps) {
  for (const Model& model : builtins().models()) {
    if (is_block(model)) continue;
    const Problem problem = make_problem(model, "ragged");
    const Tensors arguments =
        ArgumentSource(problem, at::kFloat).make(problem, {.inputs = Pattern{.kind = Pattern::normal}});
    const at::Tensor fused = ops::fuse(model.reference(problem))(arguments).at(0);
    EXPECT_THAT(ops::last_plan(), testing::MatchesRegex("fused [^\n]*")) << model.name;
    if (model.name == "linear_gelu" || model.name == "conv_relu") continue;  // which are no ops
    EXPECT_TRUE(ops::bind(model.name)(arguments).equal(fused)) << model.name;
  }
}

TEST(Blocks, LeaveNothingToLibtorchOnAGpu) {
  for (const Model& model : builtins().models()) {
    if (!is_block(model)) continue;
    const Problem problem = make_problem(model, "ragged");
    const Tensors arguments = ArgumentSource(problem, at::kFloat).make(problem, {});
    const graph::Graph graph = graph::record(model.reference(problem), arguments).graph;
    const plan::Plan plan =
        plan::make_plan(graph, {.can_sweep = [](c10::Device) { return true; }, .may_update = true});
    // But for one reduction at the end of a linear layer, which libtorch does as well.
    const std::regex left("left (?!(sum|softmax): it is one pass)");
    EXPECT_FALSE(std::regex_search(describe(plan, graph), left))
        << model.name << ": " << describe(plan, graph);
  }
}

TEST(Blocks, HaveKernelBenchsSizes) {
  const Problem problem = documented("conv3d_transpose_swish_group_norm");
  EXPECT_THAT(problem.arguments[0].sizes, testing::ElementsAre(128, 3, 16, 32, 32));
  EXPECT_THAT(problem.arguments[1].sizes, testing::ElementsAre(3, 16, 3, 3, 3));
  EXPECT_EQ(problem.sizes.at("groups"), 4);
  EXPECT_THAT(documented("conv3d_transpose_layer_norm_gelu").arguments.back().sizes,
              testing::ElementsAre(64));
  EXPECT_THROW(make_problem(builtins().model("conv3d_mish_tanh"), "small", {{"depth", 2}}),
               std::invalid_argument);
}

TEST(Models, GiveEachLayerItsGeometryAndLayout) {
  const Model& model = builtins().model("conv_relu");
  for (const auto& [shape, layout] : {std::pair{"resnet-stem", at::MemoryFormat::Contiguous},
                                      {"resnet-stem-nhwc", at::MemoryFormat::ChannelsLast}}) {
    const Problem problem = make_problem(model, shape, {{"batch", 2}, {"width", 31}});
    const Tensors arguments = ArgumentSource(problem, at::kFloat).make(problem, {});
    const at::Tensor y = ops::fuse(model.reference(problem))(arguments).at(0);
    EXPECT_THAT(y.sizes().vec(), testing::ElementsAre(2, 64, 112, 16));
    EXPECT_EQ(problem.flops, 2 * y.numel() * 3 * 7 * 7);
    for (const at::Tensor& tensor : {arguments[0], arguments[1], y})
      EXPECT_TRUE(tensor.is_contiguous(layout));
  }
  EXPECT_FALSE(make_problem(model, "resnet-56-nhwc", {{"channels_last", 0}, {"padding", 0}})
                   .arguments[0]
                   .channels_last);
  EXPECT_THROW(make_problem(model, "small", {{"channels_last", 2}}), std::invalid_argument);
  EXPECT_THROW(make_problem(model, "small", {{"stride", 0}}), std::invalid_argument);
  EXPECT_THROW(make_problem(model, "small", {{"kernel", 51}}), std::invalid_argument);
}

TEST(Models, AreInitialisedAsInPyTorch) {
  const Model& model = builtins().model("conv_transpose_subtract_tanh");
  const Problem problem = make_problem(model, "ragged", {{"out_channels", 1024}});
  const Tensors t = ArgumentSource(problem, at::kFloat).make(problem, {});
  EXPECT_NEAR(t[0].mean().item<double>(), 0.5, 0.01);
  EXPECT_GE(t[0].min().item<double>(), 0);
  EXPECT_LT(t[0].max().item<double>(), 1);
  // A transposed layer's fan-in counts its output channels.
  EXPECT_NEAR(t[1].max().item<double>(), 1.0 / 128, 1e-6);
  EXPECT_NEAR(t[1].min().item<double>(), -1.0 / 128, 1e-6);
  EXPECT_NEAR(t[3].square().mean().item<double>(), 1, 0.15);
}

TEST(Models, NameTheSizeThatMakesNoSense) {
  const auto refuses = [](const Sizes& sizes, const char* why) {
    EXPECT_THAT([&] { make_problem(builtins().model("conv_relu_add"), "small", sizes); },
                testing::ThrowsMessage<std::invalid_argument>(testing::HasSubstr(why)));
  };
  refuses({{"height", 2}}, "height is 2");
  refuses({{"batch", 0}}, "batch is 0");
  refuses({{"depth", 4}}, "no size 'depth'");
}

TEST(Models, NeedNamesOfTheirOwn) {
  Registry registry = builtins();
  EXPECT_THROW(registry.add(builtins().model("relu")), std::invalid_argument);
  EXPECT_THROW(registry.add(composed_candidate("relu", "fused", {}, {})), std::invalid_argument);
  EXPECT_THROW(registry.add(composed_candidate("relu", "a/b", {}, {})), std::invalid_argument);
  EXPECT_THROW(registry.add(composed_candidate("rule", "mine", {}, {})), std::invalid_argument);
}

TEST(ANewModel, IsComposedOfTheBuiltInEnginesAndStages) {
  using ops::Op;
  const Model model =
      linear_model({.name = "new", .reference = linear_scale_mish, .parameter = Parameter::per_channel});
  const auto findings = [&](const ops::Stages& stages, c10::Device device) {
    const Candidate candidate = composed_candidate("new", "fused", {.kind = ops::LayerKind::Linear}, stages);
    return describe(
        verdict_on({model, candidate, make_problem(model, "ragged"), device, Precision::fp32, true})
            .findings);
  };
  for (const c10::Device device : usable_devices()) {
    const Subject derived{model,  fused_candidate(model), make_problem(model, "ragged"),
                          device, Precision::fp32,        true};
    EXPECT_EQ(describe(verdict_on(derived).findings), "");
    EXPECT_EQ(findings({{Op::Multiply, 0.5}, {Op::AddParameter, 1}, {Op::Mish}}, device), "");
    EXPECT_THAT(findings({{Op::AddParameter, 1}, {Op::Multiply, 0.5}, {Op::Mish}}, device),
                testing::StartsWith("own"));
  }
}

}  // namespace
}  // namespace fusebench::check
