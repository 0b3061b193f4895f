// The ops as citizens of the CUDA runtime: streams, threads, graphs, and the same bits every time.
#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDAGuard.h>

#include <future>

#include "tests/kernels/support.h"

namespace fusebench::ops {

bool OnHopper::is_hopper() {
  int major = 0;
  return cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0) == cudaSuccess && major == 9;
}

namespace {

struct Invocation {
  BoundOp op;
  std::vector<at::Tensor> tensors;

  at::Tensor operator()() const { return op(tensors); }
};

class CudaRuntimeTest : public OnHopper {
 protected:
  // One for each engine.
  static std::vector<Invocation> invocations() {
    const std::vector<at::Tensor> linear{normal({1001, 1028}), normal({1999, 1028}), normal({1999})};
    std::vector<Invocation> all{
        {bind("gelu"), {normal({100003})}},
        {bind("linear_relu_divide"), linear},
        {bind("linear_relu_divide", {{"engine", "library"}}), linear},
        {bind("conv_transpose_subtract_tanh"),
         {normal({3, 19, 61, 67}), normal({19, 45, 4, 4}) / 9, normal({45}), normal({45})}},
        {bind("conv_relu_add"),
         {normal({3, 19, 61, 67}), normal({45, 19, 3, 3}), normal({45}), normal({45})}}};
    for (at::Tensor& tensor : all.back().tensors) tensor = tensor.to(at::kBFloat16);
    c10::cuda::device_synchronize();
    return all;
  }
};

// Capture fails if anything synchronises with the host or uses another stream.
TEST_F(CudaRuntimeTest, OpsReplayFromAGraphOnNewValues) {
  for (const Invocation& invoke : invocations()) {
    const c10::cuda::CUDAStreamGuard stream(c10::cuda::getStreamFromPool());
    invoke();
    at::cuda::CUDAGraph graph;
    graph.capture_begin();
    const at::Tensor output = invoke();
    graph.capture_end();
    invoke.tensors[0].normal_();
    graph.replay();
    EXPECT_TRUE(output.equal(invoke()));
  }
}

TEST_F(CudaRuntimeTest, ThreadsOnTheirOwnStreamsGetTheSameBits) {
  for (const Invocation& invoke : invocations()) {
    const at::Tensor expected = invoke();
    c10::cuda::device_synchronize();
    const auto repeat = [&] {
      const c10::cuda::CUDAStreamGuard stream(c10::cuda::getStreamFromPool());
      bool same = true;
      for (int i = 0; i < 10; ++i) same = invoke().equal(expected) && same;
      return same;
    };
    std::array<std::future<bool>, 4> threads;
    for (auto& thread : threads) thread = std::async(std::launch::async, repeat);
    for (auto& thread : threads) EXPECT_TRUE(thread.get());
  }
}

TEST_F(CudaRuntimeTest, GradientsOfOurOwnEnginesAreTheSameEveryTime) {
  const Invocation invoke = invocations()[1];
  std::array<std::vector<at::Tensor>, 2> runs;
  for (auto& leaves : runs) {
    for (const at::Tensor& tensor : invoke.tensors) leaves.push_back(tensor.detach().requires_grad_());
    invoke.op(leaves).square().sum().backward();
  }
  for (size_t i = 0; i < invoke.tensors.size(); ++i) EXPECT_TRUE(runs[0][i].grad().equal(runs[1][i].grad()));
}

}  // namespace
}  // namespace fusebench::ops
