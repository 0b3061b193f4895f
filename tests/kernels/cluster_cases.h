// Functions that are one cluster each, for the tests of their schedules on the host and on a GPU.
#pragma once

#include "kernels/graph/record.h"
#include "kernels/ops/clusters.h"
#include "kernels/plan/plan.h"
#include "tests/kernels/support.h"

namespace fusebench::ops {

struct ClusterCase {
  const char* name;
  std::vector<plan::Sizes> arguments;
  Function function;
};

inline at::Tensor batch_norm_of(const at::Tensor& x, const at::Tensor& gain, const at::Tensor& mean = {},
                                const at::Tensor& variance = {}) {
  return at::batch_norm(x, gain, gain, mean, variance, /*training=*/true, 0.25, 1e-5, true);
}

#define FUSEBENCH_GIVES(...) [](const Tensors& t) { return Tensors{__VA_ARGS__}; }

inline std::vector<ClusterCase> sweep_cases() {
  return {
      {"max_pool", {{3, 5, 13, 19}}, FUSEBENCH_GIVES(at::mish(at::max_pool2d(t[0] * 2, {2, 3})))},
      {"avg_pools", {{2, 3, 9, 12, 16}}, FUSEBENCH_GIVES(at::avg_pool3d(at::avg_pool3d(t[0], 2), 2))},
      {"adaptive_pool", {{2, 6, 12, 10}}, FUSEBENCH_GIVES(at::adaptive_avg_pool2d(t[0], {3, 1}))},
      {"min_across", {{3, 37, 5, 11}}, FUSEBENCH_GIVES(at::tanh(std::get<0>(at::min(t[0], 1))))},
      {"long_sum", {{2, 70001}}, FUSEBENCH_GIVES(at::sigmoid(t[0]).sum(1))},
      {"sum_of_all", {{301, 257}}, FUSEBENCH_GIVES((t[0] * t[0]).mean())},
      {"tall_sum", {{9000, 12}}, FUSEBENCH_GIVES(t[0].exp().sum(0))},
      {"one_value", {{7, 1}}, FUSEBENCH_GIVES(at::softmax(t[0], 1) + at::logsumexp(t[0], 1, true))},
      {"logsumexp", {{5, 1031}}, FUSEBENCH_GIVES(at::logsumexp(t[0] * 30, 1))},
      {"softmax", {{9, 4096}}, FUSEBENCH_GIVES(at::softmax(at::gelu(t[0]), -1))},
      {"log_softmax_across", {{3, 21, 50}}, FUSEBENCH_GIVES(at::log_softmax(t[0] * 3, 1))},
      {"softmax_of_a_view",
       {{2, 3, 7, 9}, {3, 1, 1}},
       FUSEBENCH_GIVES(at::softmax(t[0].relu().flatten(2), 2).view({2, 3, 7, 9}) * t[1])},
      {"layer_norm",
       {{4, 6, 24}, {24}},
       FUSEBENCH_GIVES(at::gelu(at::layer_norm(t[0] + 100, {24}, t[1], t[1])))},
      {"residual_rms_norm",
       {{33, 520}, {33, 520}, {520}},
       [](const Tensors& t) {
         const at::Tensor sum = t[0] + t[1];
         return Tensors{sum, sum * at::rsqrt(sum.pow(2).mean(-1, true) + 1e-6) * t[2]};
       }},
      {"variance", {{6, 50, 7}}, FUSEBENCH_GIVES(t[0] / at::std(t[0], {1}, /*unbiased=*/true, true))},
      {"group_norm_pool",
       {{3, 12, 9, 11}, {12}},
       FUSEBENCH_GIVES(at::max_pool2d(at::group_norm(t[0], 4, t[1], t[1]), 2))},
      {"unlike_groups", {{5, 6, 40}}, FUSEBENCH_GIVES(at::group_norm(at::group_norm(t[0], 2), 3))},
      {"batch_norm",
       {{700, 6, 31}, {6}, {6}, {6}},
       FUSEBENCH_GIVES(at::relu(batch_norm_of(t[0], t[1], t[2], t[3])))},
      {"batch_norm_softmax", {{67, 130}, {130}}, FUSEBENCH_GIVES(at::softmax(batch_norm_of(t[0], t[1]), 1))},
      {"outer_sum", {{9, 40}, {13, 1, 1}}, FUSEBENCH_GIVES(at::amax(t[0], 1, true) + t[1])},
      {"long_tail", {{5, 33}}, [](const Tensors& t) {
         at::Tensor y = t[0] - t[0].mean(1, true);
         for (int i = 0; i < 25; ++i) y = at::sin(y) + 0.1 * i;
         return Tensors{y.sum(0)};
       }}};
}

inline std::vector<ClusterCase> sink_cases() {
  const auto up = [](const Tensors& t) { return at::conv_transpose3d(t[0], t[1], t[2], 2, 1); };
  const auto flat = [](const Tensors& t) { return at::conv2d(t[0], t[1], t[2], 1, 1); };
  const auto deep = [](const Tensors& t) { return at::conv3d(t[0], t[1], t[2]); };
#define FUSEBENCH_AFTER(...) [=](const Tensors& t) { return Tensors{__VA_ARGS__}; }
  return {
      {"pool_of_phases",
       {{3, 3, 5, 9, 21}, {3, 13, 3, 3, 3}, {13}},
       FUSEBENCH_AFTER(at::max_pool3d(up(t), 2) * 2)},
      {"pool_of_passes",
       {{2, 20, 5, 9, 11}, {20, 50, 3, 3, 3}, {50}},
       FUSEBENCH_AFTER(at::avg_pool3d(up(t), 2))},
      {"uneven_pool",
       {{3, 8, 29, 70}, {40, 8, 3, 3}, {40}, {40, 1, 1}},
       FUSEBENCH_AFTER(at::max_pool2d(at::tanh(flat(t)) + t[3], {6, 4}))},
      {"channels", {{3, 16, 19, 45}, {150, 16, 3, 3}, {150}}, FUSEBENCH_AFTER(at::logsumexp(flat(t), 1))},
      {"softmax", {{2, 6, 4, 7, 18}, {6, 24, 3, 3, 3}, {24}}, FUSEBENCH_AFTER(at::softmax(up(t), 1))},
      {"positions", {{5, 8, 37, 67}, {64, 8, 3, 3}, {64}}, FUSEBENCH_AFTER(at::gelu(flat(t)).mean({2, 3}))},
      {"depth", {{3, 3, 13, 11, 20}, {24, 3, 3, 3, 3}, {24}}, FUSEBENCH_AFTER(at::amin(deep(t), 2))},
      {"width_norm",
       {{2, 12, 3, 6, 19}, {12, 40, 3, 3, 3}, {40}, {37}},
       FUSEBENCH_AFTER(at::layer_norm(up(t), {37}, t[3], t[3]))},
      {"group_norm_pool",
       {{3, 3, 9, 12, 35}, {18, 3, 3, 3, 3}, {18}},
       FUSEBENCH_AFTER(at::avg_pool3d(at::group_norm(deep(t), 3, t[2], t[2]), 2))},
      {"batch_norm",
       {{4, 64, 21, 40}, {128, 64, 3, 3}, {128}, {128}, {128}},
       FUSEBENCH_AFTER(batch_norm_of(flat(t), t[2], t[3], t[4]))},
      {"stored_lines",
       {{40, 6, 3, 9, 47}, {6, 40, 3, 3, 3}, {40}},
       FUSEBENCH_AFTER(at::group_norm(at::tanh(up(t)), 2))},
      {"residual_mean",
       {{3, 8, 17, 33}, {16, 8, 3, 3}, {16}, {3, 16, 17, 33}},
       FUSEBENCH_AFTER((flat(t) * t[3]).mean(3))}};
}

inline std::vector<ClusterCase> linear_sink_cases() {
  const auto y = [](const Tensors& t) { return at::linear(t[0], t[1], t[2]); };
  return {
      {"logsumexp", {{77, 264}, {301, 264}, {301}}, FUSEBENCH_AFTER(at::logsumexp(y(t), 1))},
      {"short_rows", {{300, 72}, {12, 72}, {12}}, FUSEBENCH_AFTER(at::sigmoid(y(t)).mean(1) * 3)},
      {"softmax", {{3, 45, 128}, {288, 128}, {288}}, FUSEBENCH_AFTER(at::softmax(at::gelu(y(t)), -1))},
      {"cropped_pool",
       {{141, 96}, {203, 96}, {203}},
       FUSEBENCH_AFTER(at::max_pool2d(y(t).view({141, 1, 1, 203}), {1, 12}))},
      {"pairs", {{50, 64}, {96, 64}, {96}}, FUSEBENCH_AFTER(at::tanh(y(t).view({50, 48, 2}).amin(2)))},
      {"group_norm", {{133, 200}, {320, 200}, {320}}, FUSEBENCH_AFTER(at::group_norm(y(t), 8, t[2], t[2]))},
      {"batch_norm",
       {{261, 136}, {160, 136}, {160}, {160}, {160}},
       FUSEBENCH_AFTER(at::relu(batch_norm_of(y(t) * t[2], t[2], t[3], t[4])))},
      {"tokens",
       {{7, 24, 80}, {132, 80}, {132}},
       [=](const Tensors& t) {
         const at::Tensor tokens = y(t);
         return Tensors{tokens - tokens.amax(1, true)};
       }},
      {"sum_of_all", {{19, 2048}, {70, 2048}, {70}, {19, 70}}, FUSEBENCH_AFTER((y(t) - t[3]).pow(2).mean())}};
}
#undef FUSEBENCH_AFTER

// The cluster of a function, and the tensors that it takes and that it must give.
struct PlannedCluster {
  plan::Cluster cluster;
  Tensors inputs, exact;

  PlannedCluster(const Function& function, const Tensors& arguments,
                 plan::Engine engine = plan::Engine::Auto) {
    const graph::Graph graph = graph::record(function, arguments).graph;
    const plan::Plan plan = plan::make_plan(
        graph, {.engine = engine, .can_sweep = [](c10::Device) { return true; }, .may_update = true});
    const auto step =
        std::ranges::find_if(plan.steps, [](const plan::Step& it) { return it.cluster.has_value(); });
    TORCH_CHECK(step != plan.steps.end(), "no cluster in: ", describe(plan, graph));
    cluster = plan::decode_cluster(encode(step->cluster.value()));
    Tensors wide;
    for (const at::Tensor& argument : arguments) wide.push_back(argument.to(at::kDouble));
    const Tensors results = function(wide);
    const auto place = [](const auto& ids, graph::ValueId id) {
      return std::ranges::find(ids, id) - ids.begin();
    };
    for (const graph::ValueId id : step->inputs) inputs.push_back(arguments.at(place(graph.inputs, id)));
    if (step->reshape) {
      plan::Sizes sizes = cluster.primitives[0].sizes;
      sizes.back() = -1;
      inputs[0] = inputs[0].view(sizes);
    }
    for (const graph::ValueId id : step->outputs) {
      const bool is_update = exact.size() >= step->outputs.size() - step->updates;
      exact.push_back(is_update ? wide.at(place(graph.inputs, id)) : results.at(place(graph.outputs, id)));
    }
  }

  void expect_close(const Tensors& got, double tolerance) const {
    ASSERT_EQ(got.size(), exact.size());
    for (size_t i = 0; i < got.size(); ++i) {
      const at::Tensor sizes = exact[i].abs().nan_to_num(0, 0, 0);
      EXPECT_TRUE(is_within(got[i], exact[i], tolerance * (sizes + sizes.mean()))) << "output " << i;
    }
  }
};

// The first argument as it is, with its second dimension innermost, and starting between two vectors.
inline Tensors in_layout(Tensors arguments, int layout) {
  at::Tensor& x = arguments[0];
  if (layout == 1) x = x.movedim(1, -1).contiguous().movedim(-1, 1);
  if (layout == 2) x = at::empty({x.numel() + 1}, x.options()).slice(0, 1).view(x.sizes()).copy_(x);
  return arguments;
}

}  // namespace fusebench::ops
