#include "bench/check/device/passes.h"

#include <ATen/Parallel.h>
#include <c10/core/Allocator.h>

#include <cstring>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

#if FUSEBENCH_HAS_CUDA_RUNTIME
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAStream.h>

#include "bench/check/device/cuda_passes.h"
#endif

namespace fusebench::check {
namespace {

template <class Result>
Result merged(const std::vector<Result>& partial) {
  Result total;
  for (const Result& part : partial) total.merge(part);
  return total;
}

// Without FMA, so that every CPU draws the same values.
#if defined(__x86_64__) && !defined(__clang__)
#define FUSEBENCH_ALSO_FOR_AVX2 __attribute__((target_clones("avx2", "default"), flatten))
#else
#define FUSEBENCH_ALSO_FOR_AVX2
#endif

// A copy of the pass stays in registers, which its stores cannot alias.
template <class Pass>
FUSEBENCH_ALSO_FOR_AVX2 typename Pass::Result run_chunk(const Pass pass, int64_t begin, int64_t end) {
  typename Pass::Result result;
  for (int64_t i = begin; i < end; ++i) pass(i, result);
  return result;
}

// With its kind known and no range to mind, a draw has no branch, and is vectorised.
template <Pattern::Kind kKind>
struct PlainDrawPass : DrawPass {
  void operator()(int64_t i, Result& /*result*/) const {
    const Pattern known{.kind = kKind, .scale = pattern.scale, .offset = pattern.offset};
    values[i] = known.unbounded(mix(seed, first + i));
  }
};

template <class Pass>
typename Pass::Result run_on_cpu(const Pass& pass, int64_t count) {
  constexpr int64_t kChunk = 1 << 15;
  std::vector<typename Pass::Result> partial((count + kChunk - 1) / kChunk);
  at::parallel_for(0, std::ssize(partial), 1, [&](int64_t first, int64_t last) {
    for (int64_t chunk = first; chunk < last; ++chunk)
      partial[chunk] = run_chunk(pass, chunk * kChunk, std::min(count, (chunk + 1) * kChunk));
  });
  return merged(partial);
}

#if FUSEBENCH_HAS_CUDA_RUNTIME
void require_success(cudaError_t error) {
  if (error != cudaSuccess) throw std::runtime_error(std::string("CUDA error: ") + cudaGetErrorString(error));
}

cudaStream_t stream_of(c10::Device device) { return c10::cuda::getCurrentCUDAStream(device.index()); }

template <class Pass>
typename Pass::Result run_on_cuda(const Pass& pass, int64_t count, c10::Device device) {
  using Result = typename Pass::Result;
  if constexpr (std::is_empty_v<Result>) {
    require_success(launch_pass(pass, count, nullptr, stream_of(device)));
    return {};
  } else {
    std::vector<Result> partial(kCudaBlocks);
    const size_t bytes = partial.size() * sizeof(Result);
    const c10::DataPtr scratch = c10::cuda::CUDACachingAllocator::get()->allocate(bytes);
    require_success(launch_pass(pass, count, static_cast<Result*>(scratch.get()), stream_of(device)));
    copy_bytes(partial.data(), scratch.get(), bytes, device);
    return merged(partial);
  }
}
#endif

}  // namespace

template <class Pass>
typename Pass::Result run_pass(const Pass& pass, int64_t count, [[maybe_unused]] c10::Device device) {
#if FUSEBENCH_HAS_CUDA_RUNTIME
  if (device.is_cuda()) return run_on_cuda(pass, count, device);
#endif
  if constexpr (std::is_same_v<Pass, DrawPass>) {
    if (pass.pattern.low == -INFINITY && pass.pattern.high == INFINITY) {
      if (pass.pattern.kind == Pattern::uniform)
        return run_on_cpu(PlainDrawPass<Pattern::uniform>{pass}, count);
      if (pass.pattern.kind == Pattern::centred)
        return run_on_cpu(PlainDrawPass<Pattern::centred>{pass}, count);
      if (pass.pattern.kind == Pattern::sign) return run_on_cpu(PlainDrawPass<Pattern::sign>{pass}, count);
    }
  }
  return run_on_cpu(pass, count);
}

template NoResult run_pass(const PoisonPass&, int64_t, c10::Device);
template Sum run_pass(const FingerprintPass&, int64_t, c10::Device);
template NoResult run_pass(const DrawPass&, int64_t, c10::Device);
template Tally run_pass(const ComparePass<float>&, int64_t, c10::Device);
template Tally run_pass(const ComparePass<double>&, int64_t, c10::Device);

void wait_for_device([[maybe_unused]] c10::Device device) {
#if FUSEBENCH_HAS_CUDA_RUNTIME
  if (device.is_cuda()) require_success(cudaDeviceSynchronize());
#endif
}

bool device_works([[maybe_unused]] c10::Device device) {
#if FUSEBENCH_HAS_CUDA_RUNTIME
  if (device.is_cuda()) return cudaDeviceSynchronize() == cudaSuccess;
#endif
  return true;
}

void finish_work(c10::Device device) {
  wait_for_device(device);
#if FUSEBENCH_HAS_CUDA_RUNTIME
  if (device.is_cuda()) require_success(cudaGetLastError());
#endif
}

void copy_bytes(void* to, const void* from, size_t bytes, [[maybe_unused]] c10::Device device) {
#if FUSEBENCH_HAS_CUDA_RUNTIME
  if (device.is_cuda()) {
    require_success(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_of(device)));
    require_success(cudaStreamSynchronize(stream_of(device)));
    return;
  }
#endif
  std::memcpy(to, from, bytes);
}

bool is_capturing([[maybe_unused]] c10::Device device) {
#if FUSEBENCH_HAS_CUDA_RUNTIME
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  if (device.is_cuda()) require_success(cudaStreamIsCapturing(stream_of(device), &status));
  return status != cudaStreamCaptureStatusNone;
#else
  return false;
#endif
}

void delay_stream([[maybe_unused]] c10::Device device) {
#if FUSEBENCH_HAS_CUDA_RUNTIME
  constexpr int64_t kCycles = 20'000'000;  // 10 ms at 2 GHz
  if (device.is_cuda()) require_success(launch_delay(kCycles, stream_of(device)));
#endif
}

}  // namespace fusebench::check
