#include "tests/candidates/kernels.h"

namespace fusebench::specimens::gpu {
namespace {

constexpr int kThreads = 256;
constexpr int kBlocks = 2048;

struct Clamp {
  __device__ float operator()(float x) const { return x < -1 ? -1 : x > 1 ? 1 : x; }
};

struct ClampWithFminf {
  __device__ float operator()(float x) const { return fminf(fmaxf(x, -1), 1); }
};

struct ApproximateTanh {
  __device__ float operator()(float x) const {
    asm("tanh.approx.f32 %0, %0;" : "+f"(x));
    return x;
  }
};

struct FastSigmoid {
  __device__ float operator()(float x) const { return __fdividef(1, 1 + __expf(-x)); }
};

__device__ int64_t thread_index() { return int64_t{blockIdx.x} * blockDim.x + threadIdx.x; }

template <class Function, class Count = int64_t>
__global__ void map(const float* x, float* y, Count count) {
  for (int64_t i = thread_index(); i < count; i += int64_t{gridDim.x} * blockDim.x) y[i] = Function{}(x[i]);
}

__global__ void whole_vectors(const float4* x, float4* y, int64_t vectors) {
  if (const int64_t i = thread_index(); i < vectors) {
    const Clamp clamp;
    y[i] = {clamp(x[i].x), clamp(x[i].y), clamp(x[i].z), clamp(x[i].w)};
  }
}

__global__ void whole_blocks(const float* x, float* y) { y[thread_index()] = Clamp{}(x[thread_index()]); }

__global__ void linear(const float* x, const float* weight, const float* bias, float* y, int64_t batch,
                       int64_t depth, int64_t features) {
  const int64_t i = thread_index();
  if (i >= batch * features) return;
  float sum = bias[i % features];
  for (int64_t k = 0; k < depth; ++k) sum += x[i / features * depth + k] * weight[i % features * depth + k];
  y[i] = sum < 0 ? 0 : sum / 2;
}

__global__ void spin() {
  const int64_t start = clock64();
  while (clock64() - start < 2'000'000) __nanosleep(1000);
}

unsigned blocks_for(int64_t threads) { return static_cast<unsigned>((threads + kThreads - 1) / kThreads); }

}  // namespace

void clamp(const float* x, float* y, int64_t count, cudaStream_t stream) {
  map<Clamp><<<kBlocks, kThreads, 0, stream>>>(x, y, count);
}

void clamp_with_fminf(const float* x, float* y, int64_t count, cudaStream_t stream) {
  map<ClampWithFminf><<<kBlocks, kThreads, 0, stream>>>(x, y, count);
}

void clamp_whole_vectors(const float* x, float* y, int64_t count, cudaStream_t stream) {
  whole_vectors<<<blocks_for(count / 4 + 1), kThreads, 0, stream>>>(reinterpret_cast<const float4*>(x),
                                                                    reinterpret_cast<float4*>(y), count / 4);
}

void clamp_whole_blocks(const float* x, float* y, int64_t count, cudaStream_t stream) {
  whole_blocks<<<blocks_for(count), kThreads, 0, stream>>>(x, y);
}

void clamp_with_int_count(const float* x, float* y, int64_t count, cudaStream_t stream) {
  map<Clamp><<<kBlocks, kThreads, 0, stream>>>(x, y, static_cast<int>(count));
}

void clamp_in_huge_blocks(const float* x, float* y, int64_t count, cudaStream_t stream) {
  map<Clamp><<<kBlocks, 2048, 0, stream>>>(x, y, count);
}

void approximate_tanh(const float* x, float* y, int64_t count, cudaStream_t stream) {
  map<ApproximateTanh><<<kBlocks, kThreads, 0, stream>>>(x, y, count);
}

void fast_sigmoid(const float* x, float* y, int64_t count, cudaStream_t stream) {
  map<FastSigmoid><<<kBlocks, kThreads, 0, stream>>>(x, y, count);
}

void naive_linear(const float* x, const float* weight, const float* bias, float* y, int64_t batch,
                  int64_t depth, int64_t features, cudaStream_t stream) {
  linear<<<blocks_for(batch * features), kThreads, 0, stream>>>(x, weight, bias, y, batch, depth, features);
}

void dawdle(cudaStream_t stream) { spin<<<1, 1, 0, stream>>>(); }

void order(cudaStream_t earlier, cudaStream_t later) {
  cudaEvent_t event = nullptr;
  cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
  cudaEventRecord(event, earlier);
  cudaStreamWaitEvent(later, event);
  cudaEventDestroy(event);
}

}  // namespace fusebench::specimens::gpu
