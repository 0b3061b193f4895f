// Hopper's instructions for synchronising and copying, each in one named wrapper.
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
__device__ __forceinline__ uint32_t same_in_all_lanes(uint32_t value) {
  return __shfl_sync(kAllLanes, value, 0);
}
__device__ __forceinline__ int warp_index() {
  return static_cast<int>(same_in_all_lanes(threadIdx.x / kWarp));
}

// In a cluster the compiler would read a slow special register to find shared memory, wherever it is used.
__device__ __forceinline__ void* kept_in_a_register(void* shared) {
  return __cvta_shared_to_generic(same_in_all_lanes(shared_address(shared)));
}

template <int kCount>
__device__ __forceinline__ void release_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kCount));
}

template <int kCount>
__device__ __forceinline__ void claim_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kCount));
}

// True in one lane of a whole warp. Unlike a test of its number, this spares TMA's and the barriers'
// instructions a loop over the lanes.
__device__ __forceinline__ bool is_elected() {
  uint32_t elected = 0;
  asm volatile("{ .reg .pred one; elect.sync _|one, 0xFFFFFFFF; selp.u32 %0, 1, 0, one; }" : "=r"(elected));
  return elected != 0;
}

__device__ __forceinline__ void named_barrier_wait(int id, int threads) {
  asm volatile("bar.sync %0, %1;" ::"r"(id), "r"(threads) : "memory");
}

__device__ __forceinline__ bool any_at_named_barrier(int id, int threads, bool mine) {
  uint32_t any = mine ? 1 : 0;
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %0, 0; bar.red.or.pred p, %1, %2, p; selp.u32 %0, 1, 0, p; }"
               : "+r"(any)
               : "r"(id), "r"(threads)
               : "memory");
  return any != 0;
}

__device__ __forceinline__ void cluster_sync() {
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

// A block must outlive its partner's signals to it. Its stores need not have landed, so this is no fence.
__device__ __forceinline__ void leave_cluster() {
  asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
}

// Makes this thread's stores to shared memory visible to the tensor cores and TMA.
__device__ __forceinline__ void fence_async_proxy() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// With programmatic dependent launch a kernel starts while the one before it still runs.
__device__ __forceinline__ void let_next_kernel_start() { asm volatile("griddepcontrol.launch_dependents;"); }
__device__ __forceinline__ void wait_for_previous_kernel() {
  asm volatile("griddepcontrol.wait;" ::: "memory");
}

__device__ __forceinline__ float truncated_to_tf32(float value) {
  uint32_t bits = 0;
  asm("cvt.rz.tf32.f32 %0, %1;" : "=r"(bits) : "f"(value));
  return __uint_as_float(bits & ~0x1FFFU);
}

__device__ __forceinline__ uint32_t rounded_to_tf32(float value) {
  uint32_t bits = 0;
  asm("cvt.rn.tf32.f32 %0, %1;" : "=r"(bits) : "f"(value));
  return bits;
}

// Of pairs of unsigned 16-bit numbers. It is one instruction.
__device__ __forceinline__ uint32_t larger_halves(uint32_t a, uint32_t b, uint32_t c) {
  asm("{ .reg .b32 t; max.u16x2 t, %0, %1; max.u16x2 %0, t, %2; }" : "+r"(a) : "r"(b), "r"(c));
  return a;
}

// Written so that it is one multiply-add.
template <class T>
__device__ __forceinline__ T* offset_by(T* pointer, uint32_t count, uint32_t bytes) {
  using Byte = std::conditional_t<std::is_same_v<T, const T>, const char, char>;
  return reinterpret_cast<T*>(reinterpret_cast<Byte*>(pointer) + static_cast<uint64_t>(count) * bytes);
}

// A miss brings 256 bytes to L2, so that memory is read in longer runs than a warp asks for.
template <class Bits>
__device__ __forceinline__ Bits load_with_neighbours(const Bits* place) {
  Bits bits = 0;
  if constexpr (sizeof(Bits) == sizeof(uint32_t)) {
    asm("ld.global.nc.L2::256B.b32 %0, [%1];" : "=r"(bits) : "l"(place));
  } else {
    asm("ld.global.nc.L2::256B.b16 %0, [%1];" : "=h"(bits) : "l"(place));
  }
  return bits;
}

// Stores `offset` bytes past `base` if `wanted` is not zero. The compiler's own version branches.
template <class Element>
__device__ __forceinline__ void store_if(uint32_t wanted, Element* base, uint32_t offset, float value) {
#define FUSEBENCH_STORE(type)                                          \
  "{ .reg .pred wanted; .reg .b64 place; setp.ne.u32 wanted, %0, 0;\n" \
  "cvt.u64.u32 place, %2; add.u64 place, place, %1; @wanted st.global." type " [place], %3; }"
  if constexpr (sizeof(Element) == sizeof(float)) {
    asm volatile(FUSEBENCH_STORE("f32")::"r"(wanted), "l"(base), "r"(offset), "f"(value));
  } else {
    const Element rounded = value;
    asm volatile(FUSEBENCH_STORE("b16")::"r"(wanted), "l"(base), "r"(offset),
                 "h"(*reinterpret_cast<const uint16_t*>(&rounded)));
  }
#undef FUSEBENCH_STORE
}

template <class Element>
__device__ __forceinline__ void store_four_if(bool wanted, Element* place, const float* values) {
#define FUSEBENCH_STORE(instructions)                                                           \
  asm volatile("{ .reg .pred wanted; .reg .b32 a, b; setp.ne.u32 wanted, %0, 0;\n" instructions \
               "; }" ::"r"(static_cast<uint32_t>(wanted)),                                      \
               "l"(place), "f"(values[0]), "f"(values[1]), "f"(values[2]), "f"(values[3]))
#define FUSEBENCH_STORE_ROUNDED(type)                           \
  FUSEBENCH_STORE("cvt.rn." type ".f32 a, %3, %2; cvt.rn." type \
                  ".f32 b, %5, %4; @wanted st.global.v2.b32 [%1], {a, b}")
  if constexpr (std::is_same_v<Element, float>)
    FUSEBENCH_STORE("@wanted st.global.v4.f32 [%1], {%2, %3, %4, %5}");
  if constexpr (std::is_same_v<Element, __half>) FUSEBENCH_STORE_ROUNDED("f16x2");
  if constexpr (std::is_same_v<Element, __nv_bfloat16>) FUSEBENCH_STORE_ROUNDED("bf16x2");
#undef FUSEBENCH_STORE_ROUNDED
#undef FUSEBENCH_STORE
}

template <class Element>
__device__ __forceinline__ void store_eight_if(bool wanted, Element* place, const float* values) {
#define FUSEBENCH_STORE(type)                                                                     \
  asm volatile(                                                                                   \
      "{ .reg .pred wanted; .reg .b32 a, b, c, d; setp.ne.u32 wanted, %0, 0;\n"                   \
      "cvt.rn." type ".f32 a, %3, %2; cvt.rn." type                                               \
      ".f32 b, %5, %4;\n"                                                                         \
      "cvt.rn." type ".f32 c, %7, %6; cvt.rn." type                                               \
      ".f32 d, %9, %8;\n"                                                                         \
      "@wanted st.global.v4.b32 [%1], {a, b, c, d}; }" ::"r"(static_cast<uint32_t>(wanted)),      \
      "l"(place), "f"(values[0]), "f"(values[1]), "f"(values[2]), "f"(values[3]), "f"(values[4]), \
      "f"(values[5]), "f"(values[6]), "f"(values[7]))
  static_assert(sizeof(Element) == 2);
  if constexpr (std::is_same_v<Element, __half>) FUSEBENCH_STORE("f16x2");
  if constexpr (std::is_same_v<Element, __nv_bfloat16>) FUSEBENCH_STORE("bf16x2");
#undef FUSEBENCH_STORE
}

// The compiler would merge plain stores from several branches, and copy each value to do so.
__device__ __forceinline__ void store_shared(float* place, float value) {
  asm volatile("st.shared.f32 [%0], %1;" ::"r"(shared_address(place)), "f"(value) : "memory");
}
__device__ __forceinline__ void store_shared(float* place, float first, float second) {
  asm volatile("st.shared.v2.f32 [%0], {%1, %2};" ::"r"(shared_address(place)), "f"(first), "f"(second)
               : "memory");
}

// Of the whole groups of 16 bytes among these.
__device__ __forceinline__ void prefetch_to_l2(const char* start, int bytes) {
  const int skipped = static_cast<int>(-reinterpret_cast<uint64_t>(start) % 16);
  bytes = (bytes - skipped) / 16 * 16;
  if (bytes > 0)
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(start + skipped), "r"(bytes));
}

__device__ __forceinline__ void prefetch_line(const void* place) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(place));
}

__device__ __forceinline__ void prefetch_to_l1(const void* place) {
  asm volatile("prefetch.global.L1 [%0];" ::"l"(place));
}

__device__ __forceinline__ void prefetch_tensor_map(const CUtensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map));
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

  // With no branch.
  __device__ void arrive_if(bool wanted) {
    asm volatile(
        "{ .reg .pred wanted; setp.ne.u32 wanted, %1, 0;\n"
        "@wanted mbarrier.arrive.shared::cta.b64 _, [%0]; }" ::"r"(address()),
        "r"(static_cast<uint32_t>(wanted))
        : "memory");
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

  // Does not wait, so its latency can pass during other work.
  [[nodiscard]] __device__ bool has_passed(uint32_t parity) {
    uint32_t done = 0;
    asm volatile(
        "{ .reg .pred done;\n"
        "mbarrier.test_wait.parity.shared::cta.b64 done, [%1], %2;\n"
        "selp.u32 %0, 1, 0, done; }"
        : "=r"(done)
        : "r"(address()), "r"(parity)
        : "memory");
    return done != 0;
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

  __device__ void skip(int count, int slots) {
    const int laps = (slot + count) / slots;
    slot += count - laps * slots;
    parity ^= laps % 2;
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

__device__ __forceinline__ void copy_box(void* destination, const CUtensorMap& map, int column, int row,
                                         int matrix, const Barrier& arrival) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3, %4}], "
      "[%5];" ::"r"(shared_address(destination)),
      "l"(&map), "r"(column), "r"(row), "r"(matrix), "r"(arrival.address())
      : "memory");
}

// From a map of make_shuffled_map, starting with that group of rows.
__device__ __forceinline__ void copy_shuffled_box(void* destination, const CUtensorMap& map, int column,
                                                  int group, const Barrier& arrival) {
  asm volatile(
      "cp.async.bulk.tensor.5d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], "
      "[%1, {%2, %3, %3, %3, %4}], [%5];" ::"r"(shared_address(destination)),
      "l"(&map), "r"(column), "r"(0), "r"(group), "r"(arrival.address())
      : "memory");
}

struct Voxel {
  int x, y, z;
};

// TMA's im2col mode: from `corner` on it walks through the images as the output's pixels do, and reads
// `offset` further.
__device__ __forceinline__ void copy_pixels(void* destination, const CUtensorMap& map, int channel,
                                            Voxel corner, int image, Voxel offset, const Barrier& arrival) {
  asm volatile(
      "cp.async.bulk.tensor.5d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%2, %3, %4, %5, %6}], [%7], {%8, %9, %10};" ::"r"(shared_address(destination)),
      "l"(&map), "r"(channel), "r"(corner.x), "r"(corner.y), "r"(corner.z), "r"(image),
      "r"(arrival.address()), "h"(static_cast<uint16_t>(offset.x)), "h"(static_cast<uint16_t>(offset.y)),
      "h"(static_cast<uint16_t>(offset.z))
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

}  // namespace fusebench::cuda::sm90
