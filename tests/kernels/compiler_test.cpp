// The kernels that are compiled at run time, and their cache. Neither needs a GPU.
#include "kernels/cuda/compiler.h"

#include <unistd.h>

#include <future>
#include <set>

#include "kernels/epilogue/expression.h"
#include "kernels/epilogue/traits.h"
#include "tests/kernels/cluster_cases.h"
#include "tools/fit_layers.h"

namespace fusebench::ops {
namespace {

namespace fs = std::filesystem;
using cuda::sm90::Products;
using epilogue::input_ref;

class CompilerTest : public testing::Test {
 protected:
  void SetUp() override {
    if (!cuda::can_compile_for(90)) GTEST_SKIP() << "no NVRTC of 12.2 or later";
  }
  void TearDown() override { fs::remove_all(folder); }

  // With an input of each dtype but float64, and of each kind of access.
  static epilogue::TailPass pass_of(const epilogue::Expression& expression) {
    using epilogue::Dtype;
    epilogue::TailPass pass = to_pass(expression);
    pass.extent = {1, 1, 1};
    for (int i = 0; i < pass.input_count; ++i) {
      pass.inputs[i].dtype =
          std::array{Dtype::Float32, Dtype::Float16, Dtype::BFloat16, Dtype::Bool}.at(i % 4);
      pass.inputs[i].access = static_cast<epilogue::Access>(i % 3);
    }
    for (int i = 0; i < pass.output_count; ++i) pass.outputs[i].dtype = pass.inputs[i].dtype;
    return pass;
  }

  static epilogue::Expression row_of(size_t first, size_t end) {
    epilogue::Expression row{.inputs = 4, .outputs = {input_ref(0)}};
    for (size_t op = first; op < std::min(end, epilogue::kTraits.size()); ++op)
      row.outputs[0] = row.binary(static_cast<Op>(op), row.outputs[0], input_ref(static_cast<int>(op % 4)));
    return row;
  }

  static bool compiles(const cuda::KernelName& name, int architecture = 90) {
    return cuda::compile(name, architecture).machine_code.starts_with("\177ELF");
  }

  const fs::path folder = fs::path(testing::TempDir()) / ("fusebench-kernels-" + std::to_string(getpid()));
};

TEST_F(CompilerTest, EveryStageAndItsDerivativeCompileIntoAPass) {
  for (size_t first = 0; first < epilogue::kTraits.size(); first += 6) {
    epilogue::Expression tail = derivative_of(row_of(first, first + 6), std::vector(4, true));
    tail.outputs.push_back(tail.append(row_of(first, first + 6), {-1, -2, -3, -4})[0]);
    epilogue::TailPass pass = pass_of(tail);
    EXPECT_TRUE(compiles(cuda::tail_pass_kernel(pass), 80));
    pass.inputs[0].dtype = epilogue::Dtype::Float64;
    EXPECT_TRUE(compiles(cuda::tail_pass_kernel(pass)));
  }
}

TEST_F(CompilerTest, EveryEngineCompilesWithAChainAndWithAGeneralTail) {
  const epilogue::TailPass tail = pass_of(row_of(21, 24));
  const cuda::Finish chain{
      .epilogue = {.chain = {.size = 2, .steps = {{Op::MultiplyParameter}, {Op::Tanh}}}}};
  const cuda::Finish general{.tail = &tail};
  for (const Products products : {Products::Split, Products::Tf32, Products::Float16, Products::BFloat16}) {
    EXPECT_TRUE(compiles(
        convolution_kernel(products, {.transposed = true, .taps_across = 2, .padded_channels = 64}, chain)));
    EXPECT_TRUE(compiles(convolution_kernel(products, {.padded_channels = 16}, general)));
  }
  EXPECT_TRUE(compiles(cuda::split_gemm_kernel(chain)));
  EXPECT_TRUE(compiles(cuda::split_gemm_kernel(general)));
  EXPECT_TRUE(compiles(direct_kernel(plan::shape_of({1, 3, 8, 9, 3}, true), chain)));
  EXPECT_TRUE(compiles(direct_kernel(plan::shape_of({1, 1, 8, 9, 4, 1, 0, 9}, true), general)));
}

TEST_F(CompilerTest, TheStreamingEngineCompilesForEachFeedPrecisionAndOrder) {
  const epilogue::TailPass tail = pass_of(row_of(21, 24));
  const std::array finishes{cuda::Finish{.epilogue = {.chain = {.size = 1, .steps = {{Op::Gelu}}}}},
                            cuda::Finish{.tail = &tail}};
  std::set<std::tuple<Products, bool, bool, cuda::sm90::OutputOrder>> kinds;
  for (const Products products : {Products::Split, Products::Tf32, Products::Float16, Products::BFloat16}) {
    for (const auto& shape : {plan::shape_of({9, 4096, 302}, false), plan::shape_of({9, 64, 192, 16}, true),
                              plan::shape_of({9, 24, 32, 16, 3}, false)}) {
      const auto plans = plan::product_plans({shape, products}, 132);
      for (size_t i = 0; i < plans.size(); ++i) {
        const auto& plan = plans[(i + kinds.size()) % plans.size()];
        const bool reads_planes = plan.tiling.feed == cuda::sm90::Feed::Planes;
        if (!kinds.emplace(products, plan.is_scaled, reads_planes, plan.output_order()).second) continue;
        EXPECT_TRUE(compiles(product_kernel(plan, finishes.at(kinds.size() % 2))));
      }
    }
  }
  EXPECT_GE(kinds.size(), 16U);
}

TEST_F(CompilerTest, EachSweepAndSinkCompiles) {
  std::set<std::string> sweeps;
  for (const auto& [name, sizes, function] : sweep_cases()) {
    Tensors arguments;
    for (const plan::Sizes& some : sizes) arguments.push_back(at::ones(some));
    PlannedCluster planned(function, arguments);
    if (sweeps.size() % 2 == 1) planned.inputs[0] = planned.inputs[0].to(at::kBFloat16);
    const plan::Launch launch =
        schedules_for(planned.cluster, planned.inputs, {80, 108, true}).at(0).launches.back();
    if (sweeps.insert(launch.kernel.instance).second) {
      EXPECT_TRUE(compiles(launch.kernel, sweeps.size() % 3 == 0 ? 75 : 90)) << name;
    }
  }
  for (const auto& [name, sizes, function] : sink_cases()) {
    Tensors arguments;
    for (const plan::Sizes& some : sizes) arguments.push_back(at::ones(some));
    PlannedCluster planned(function, arguments, plan::Engine::Box);
    for (at::Tensor& input : planned.inputs) input = input.to(at::kHalf);
    const auto schedules = schedules_for(planned.cluster, planned.inputs, {90, 132, true});
    ASSERT_EQ(schedules.size(), 3U) << name;
    const auto is_sink = [](const plan::Schedule& it) {
      return std::holds_alternative<plan::BoxLaunch>(it.launches[0].what);
    };
    EXPECT_TRUE(compiles(std::ranges::find_if(schedules, is_sink)->launches[0].kernel)) << name;
  }
}

TEST_F(CompilerTest, EachSinkOfALinearLayerCompiles) {
  size_t turn = 0;
  for (const auto& [name, sizes, function] : linear_sink_cases()) {
    Tensors arguments;
    for (const plan::Sizes& some : sizes) arguments.push_back(at::ones(some));
    PlannedCluster planned(function, arguments,
                           ++turn % 3 == 0 ? plan::Engine::SplitGemm : plan::Engine::Gemm);
    for (at::Tensor& input : planned.inputs) input = input.to(turn % 3 == 2 ? at::kHalf : at::kFloat);
    auto schedules = schedules_for(planned.cluster, planned.inputs, {90, 132, true});
    std::erase_if(schedules, [](const plan::Schedule& it) { return !it.has_sink(); });
    ASSERT_EQ(schedules.size(), 2U) << name;
    for (const plan::Launch& launch : schedules.at(turn % 2).launches)
      EXPECT_TRUE(compiles(launch.kernel)) << name;
  }
}

TEST_F(CompilerTest, TheCacheSurvivesParallelUseAndDamage) {
  const cuda::KernelName name = cuda::tail_pass_kernel(pass_of(row_of(0, 1)));
  const auto fetch = [&] { return cuda::compile_or_load(name, 90, folder).machine_code; };
  auto other = std::async(std::launch::async, fetch);
  // NVRTC puts an id of its own in internal names, so two compilations agree only in size.
  const std::string first = fetch();
  const std::string second = other.get();
  EXPECT_EQ(first.size(), second.size());
  const std::string code = fetch();
  EXPECT_TRUE(code == first || code == second);
  ASSERT_EQ(std::distance(fs::directory_iterator(folder), {}), 1);
  const fs::path file = *fs::directory_iterator(folder);
  const auto size = fs::file_size(file);

  const auto long_ago = fs::last_write_time(file) - std::chrono::hours(1);
  fs::last_write_time(file, long_ago);
  EXPECT_EQ(fetch(), code);
  EXPECT_EQ(fs::last_write_time(file), long_ago);

  fs::resize_file(file, size / 2);
  EXPECT_EQ(fetch().size(), code.size());
  EXPECT_EQ(fs::file_size(file), size);
  EXPECT_EQ(cuda::compile_or_load(name, 90, file / "no folder").machine_code.size(), code.size());
}

}  // namespace
}  // namespace fusebench::ops
