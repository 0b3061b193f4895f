// Hopper's instructions, each in one named wrapper.
#pragma once

#include <cuda.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdint>
#include <type_traits>

namespace fusebench::cuda::sm90 {

constexpr int kWarp = 32;
constexpr int kWarpgroup = 128;
constexpr unsigned kAllLanes = ~0U;

__device__ __forceinline__ uint32_t shared_address(const void* pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

// The shuffle tells the compiler that the value is the same in all lanes, so it can use uniform registers.
__device__ __forceinline__ int warp_index() { return __shfl_sync(kAllLanes, threadIdx.x / kWarp, 0); }

template <int kCount>
__device__ __forceinline__ void release_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kCount));
}

template <int kCount>
__device__ __forceinline__ void claim_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kCount));
}

__device__ __forceinline__ void named_barrier_wait(int id, int threads) {
  asm volatile("bar.sync %0, %1;" ::"r"(id), "r"(threads) : "memory");
}

__device__ __forceinline__ void named_barrier_arrive(int id, int threads) {
  asm volatile("bar.arrive %0, %1;" ::"r"(id), "r"(threads) : "memory");
}

__device__ __forceinline__ void cluster_sync() {
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

// Makes this thread's stores to shared memory visible to the tensor cores and the copy engine.
__device__ __forceinline__ void fence_async_proxy() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// With programmatic dependent launch a kernel starts while the one before it still runs.
__device__ __forceinline__ void let_next_kernel_start() { asm volatile("griddepcontrol.launch_dependents;"); }
__device__ __forceinline__ void wait_for_previous_kernel() {
  asm volatile("griddepcontrol.wait;" ::: "memory");
}

__device__ __forceinline__ void prefetch_to_l2(const void* pointer) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(pointer));
}

// An mbarrier in shared memory.
class Barrier {
 public:
  __device__ void init(int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address()), "r"(arrivals) : "memory");
  }

  __device__ void arrive() {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address()) : "memory");
  }

  // Arrives at this barrier's twin in another block of the cluster.
  __device__ void arrive_in_block(uint32_t rank) {
    asm volatile(
        "{ .reg .b32 remote;\n"
        "mapa.shared::cluster.u32 remote, %0, %1;\n"
        "mbarrier.arrive.shared::cluster.b64 _, [remote]; }" ::"r"(address()),
        "r"(rank)
        : "memory");
  }

  __device__ void arrive_expecting(uint32_t bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address()), "r"(bytes)
                 : "memory");
  }

  __device__ void wait(uint32_t parity) {
    uint32_t done = 0;
    do {
      asm volatile(
          "{ .reg .pred done;\n"
          "mbarrier.try_wait.parity.shared::cta.b64 done, [%1], %2;\n"
          "selp.u32 %0, 1, 0, done; }"
          : "=r"(done)
          : "r"(address()), "r"(parity)
          : "memory");
    } while (done == 0);
  }

  [[nodiscard]] __device__ uint32_t address() const { return shared_address(&state_); }

 private:
  uint64_t state_;
};

// A position in a ring of buffers. A consumer waits for `parity` on the slot's full barrier, and a
// producer for its opposite on the empty one, which passes at once on the first lap.
struct RingCursor {
  int slot = 0;
  uint32_t parity = 0;

  __device__ void advance(int slots) {
    if (++slot == slots) {
      slot = 0;
      parity ^= 1U;
    }
  }
};

__device__ __forceinline__ void copy_box(void* destination, const CUtensorMap& map, int column, int row,
                                         const Barrier& arrival) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], "
      "[%4];" ::"r"(shared_address(destination)),
      "l"(&map), "r"(column), "r"(row), "r"(arrival.address())
      : "memory");
}

// Delivers the box, and the signal, to the same place in both blocks of a cluster of two.
__device__ __forceinline__ void copy_box_to_pair(void* destination, const CUtensorMap& map, int column,
                                                 int row, const Barrier& arrival) {
  asm volatile(
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
      " [%0], [%1, {%2, %3}], [%4], %5;" ::"r"(shared_address(destination)),
      "l"(&map), "r"(column), "r"(row), "r"(arrival.address()), "h"(uint16_t{3})
      : "memory");
}

__device__ __forceinline__ void copy_bytes(void* destination, const void* source, uint32_t bytes,
                                           const Barrier& arrival) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(
          shared_address(destination)),
      "l"(source), "r"(bytes), "r"(arrival.address())
      : "memory");
}

// Descriptors of wgmma operands in shared memory. Adding 1 to one moves it on by 16 bytes.

// Rows of 128 bytes, as the copy engine's 128-byte swizzle leaves them.
__device__ __forceinline__ uint64_t swizzled_operand(const void* start) {
  return (shared_address(start) & 0x3FFFFU) >> 4U | 1ULL << 16U | 64ULL << 32U | 1ULL << 62U;
}

// Planes of `rows` x 16 bytes, one plane for each 16 bytes of K. Such an operand may start at any row.
__device__ __forceinline__ uint64_t planar_operand(const void* start, uint32_t rows) {
  return (shared_address(start) & 0x3FFFFU) >> 4U | static_cast<uint64_t>(rows) << 16U | 8ULL << 32U;
}

// A warpgroup's 64 x 128 tile. Element 4j + 2h + e of lane l in warp w is row 16w + 8h + l / 4, column
// 8j + 2 (l % 4) + e.
constexpr int kAccumulators = 64;
using Accumulator = float[kAccumulators];

__device__ __forceinline__ void wgmma_fence() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ __forceinline__ void wgmma_commit() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

// Waits for all committed products. The empty statements keep the compiler from reading the tile earlier.
__device__ __forceinline__ void wgmma_wait(Accumulator& tile) {
  asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
#pragma unroll
  for (float& element : tile) asm volatile("" : "+f"(element)::"memory");
}

// clang-format off
#define FUSEBENCH_WGMMA(type, operands)                                                             \
  "{ .reg .pred add; setp.ne.u32 add, %64, 0;\n"                                                    \
  "wgmma.mma_async.sync.aligned.m64n128k16.f32." type "." type " {"                                 \
  "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "                          \
  "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, "                \
  "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, "                \
  "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63}, " operands "; }"
#define FUSEBENCH_4(d, i) "+f"(d[i]), "+f"(d[(i) + 1]), "+f"(d[(i) + 2]), "+f"(d[(i) + 3])
#define FUSEBENCH_16(d, i) FUSEBENCH_4(d, i), FUSEBENCH_4(d, (i) + 4), FUSEBENCH_4(d, (i) + 8), FUSEBENCH_4(d, (i) + 12)
#define FUSEBENCH_64(d) FUSEBENCH_16(d, 0), FUSEBENCH_16(d, 16), FUSEBENCH_16(d, 32), FUSEBENCH_16(d, 48)
// clang-format on

// tile = a b^T, or tile += a b^T, for 16 of K, with both operands in shared memory.
template <class Operand>
__device__ __forceinline__ void wgmma(Accumulator& tile, uint64_t a, uint64_t b, bool add) {
  if constexpr (std::is_same_v<Operand, __nv_bfloat16>) {
    asm volatile(FUSEBENCH_WGMMA("bf16", "%65, %66, add, 1, 1, 0, 0")
                 : FUSEBENCH_64(tile)
                 : "r"(static_cast<uint32_t>(add)), "l"(a), "l"(b));
  } else {
    asm volatile(FUSEBENCH_WGMMA("f16", "%65, %66, add, 1, 1, 0, 0")
                 : FUSEBENCH_64(tile)
                 : "r"(static_cast<uint32_t>(add)), "l"(a), "l"(b));
  }
}

// The same for FP16 with `a` in registers: a[h + 2g] holds row 8h + l / 4, columns 8g + 2 (l % 4) and the
// next.
__device__ __forceinline__ void wgmma(Accumulator& tile, const uint32_t (&a)[4], uint64_t b, bool add) {
  asm volatile(FUSEBENCH_WGMMA("f16", "{%65, %66, %67, %68}, %69, add, 1, 1, 0")
               : FUSEBENCH_64(tile)
               : "r"(static_cast<uint32_t>(add)), "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b));
}

#undef FUSEBENCH_WGMMA
#undef FUSEBENCH_4
#undef FUSEBENCH_16
#undef FUSEBENCH_64

// Launches `kernel` so that it may start before the stream's previous kernel ends.
template <class Arguments>
cudaError_t launch_overlapped(void (*kernel)(Arguments), dim3 grid, int threads, size_t shared_bytes,
                              cudaStream_t stream, const Arguments& arguments) {
  cudaLaunchAttribute overlap{.id = cudaLaunchAttributeProgrammaticStreamSerialization};
  overlap.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{.gridDim = grid,
                                  .blockDim = dim3(threads),
                                  .dynamicSmemBytes = shared_bytes,
                                  .stream = stream,
                                  .attrs = &overlap,
                                  .numAttrs = 1};
  return cudaLaunchKernelEx(&config, kernel, arguments);
}

}  // namespace fusebench::cuda::sm90
