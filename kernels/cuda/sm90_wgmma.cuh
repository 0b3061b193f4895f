// Hopper's tensor-core instruction, its operands and its waits.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <type_traits>

#include "kernels/cuda/sm90_ptx.cuh"

namespace fusebench::cuda::sm90 {

// Descriptors of wgmma operands in shared memory. Adding 1 to one moves it on by 16 bytes.

// Rows of 128 or 64 bytes, as TMA's swizzle of that width leaves them.
template <int kRowBytes = 128>
__device__ __forceinline__ uint64_t swizzled_operand(const void* start) {
  constexpr uint64_t kLayout =
      1ULL << 16U | uint64_t{kRowBytes / 2} << 32U | uint64_t{128 / kRowBytes} << 62U;
  return (shared_address(start) & 0x3FFFFU) >> 4U | kLayout;
}

// Planes of `rows` x 16 bytes, one plane for each 16 bytes of K. Such an operand may start at any row.
__device__ __forceinline__ uint64_t planar_operand(const void* start, uint32_t rows) {
  return (shared_address(start) & 0x3FFFFU) >> 4U | static_cast<uint64_t>(rows) << 16U | 8ULL << 32U;
}

// Likewise, from the low word of its descriptor, and with each 8 rows starting `pitch` rows after the last.
__device__ __forceinline__ uint64_t spaced_operand(uint32_t start_and_rows, uint32_t pitch) {
  return start_and_rows | static_cast<uint64_t>(pitch) << 32U;
}

// The same as adding, with no carry into the upper word to compute.
__device__ __forceinline__ uint64_t moved_on(uint64_t operand, int distance) {
  return (operand & ~0xFFFFFFFFULL) | (static_cast<uint32_t>(operand) + distance);
}

// A warpgroup's 64 x 128 tile. Element 4j + 2h + e of lane l in warp w is row 16w + 8h + l / 4, column
// 8j + 2 (l % 4) + e.
constexpr int kAccumulators = 64;
using Accumulator = float[kAccumulators];

template <int kSize>
__device__ __forceinline__ void clear(float (&tile)[kSize]) {
#pragma unroll
  for (float& element : tile) element = 0;
}

__device__ __forceinline__ void wgmma_fence() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ __forceinline__ void wgmma_commit() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

// Keeps the compiler from moving the tile's reads and writes past this point.
template <int kSize>
__device__ __forceinline__ void pin(float (&tile)[kSize]) {
#pragma unroll
  for (float& element : tile) asm volatile("" : "+f"(element)::"memory");
}

// Waits for all committed products.
template <int kSize>
__device__ __forceinline__ void wgmma_wait(float (&tile)[kSize]) {
  asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
  pin(tile);
}

__device__ __forceinline__ void wgmma_wait_for_all_but_last() {
  asm volatile("wgmma.wait_group.sync.aligned 1;" ::: "memory");
}

// clang-format off
#define FUSEBENCH_NAMES_HALF "%0, %1, %2, %3, %4, %5, %6, %7"
#define FUSEBENCH_NAMES_1 FUSEBENCH_NAMES_HALF ", %8, %9, %10, %11, %12, %13, %14, %15"
#define FUSEBENCH_NAMES_2 FUSEBENCH_NAMES_1 \
  ", %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define FUSEBENCH_NAMES_3 FUSEBENCH_NAMES_2 \
  ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47"
#define FUSEBENCH_NAMES_4 FUSEBENCH_NAMES_3 \
  ", %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define FUSEBENCH_NAMES_5 FUSEBENCH_NAMES_4 \
  ", %64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79"
#define FUSEBENCH_NAMES_6 FUSEBENCH_NAMES_5 \
  ", %80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95"
#define FUSEBENCH_NAMES_7 FUSEBENCH_NAMES_6 \
  ", %96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111"
#define FUSEBENCH_NAMES_8 FUSEBENCH_NAMES_7 \
  ", %112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"
#define FUSEBENCH_4(c, i) c(tile[i]), c(tile[(i) + 1]), c(tile[(i) + 2]), c(tile[(i) + 3])
#define FUSEBENCH_16(c, i) FUSEBENCH_4(c, i), FUSEBENCH_4(c, (i) + 4), FUSEBENCH_4(c, (i) + 8), FUSEBENCH_4(c, (i) + 12)
#define FUSEBENCH_TILE_HALF(c) FUSEBENCH_4(c, 0), FUSEBENCH_4(c, 4)
#define FUSEBENCH_TILE_1(c) FUSEBENCH_16(c, 0)
#define FUSEBENCH_TILE_2(c) FUSEBENCH_TILE_1(c), FUSEBENCH_16(c, 16)
#define FUSEBENCH_TILE_3(c) FUSEBENCH_TILE_2(c), FUSEBENCH_16(c, 32)
#define FUSEBENCH_TILE_4(c) FUSEBENCH_TILE_3(c), FUSEBENCH_16(c, 48)
#define FUSEBENCH_TILE_5(c) FUSEBENCH_TILE_4(c), FUSEBENCH_16(c, 64)
#define FUSEBENCH_TILE_6(c) FUSEBENCH_TILE_5(c), FUSEBENCH_16(c, 80)
#define FUSEBENCH_TILE_7(c) FUSEBENCH_TILE_6(c), FUSEBENCH_16(c, 96)
#define FUSEBENCH_TILE_8(c) FUSEBENCH_TILE_7(c), FUSEBENCH_16(c, 112)
// A width, its tile's registers in sixteens, and the names of the operands that follow those.
#define FUSEBENCH_WIDTHS(X) \
  X(16, HALF, "%8", "%9", "%10", "%11", "%12", "%13") \
  X(32, 1, "%16", "%17", "%18", "%19", "%20", "%21") \
  X(64, 2, "%32", "%33", "%34", "%35", "%36", "%37") \
  X(96, 3, "%48", "%49", "%50", "%51", "%52", "%53") \
  X(128, 4, "%64", "%65", "%66", "%67", "%68", "%69") \
  X(160, 5, "%80", "%81", "%82", "%83", "%84", "%85") \
  X(192, 6, "%96", "%97", "%98", "%99", "%100", "%101") \
  X(224, 7, "%112", "%113", "%114", "%115", "%116", "%117") \
  X(256, 8, "%128", "%129", "%130", "%131", "%132", "%133")
#define FUSEBENCH_WGMMA(Type, kind, width, sixteens, flag, rest, ...) \
  if constexpr (2 * kSize == (width) && std::is_same_v<Operand, Type>) \
    asm volatile("{ .reg .pred add; setp.ne.u32 add, " flag ", 0;\n" \
                 "wgmma.mma_async.sync.aligned.m64n" #width kind " {" FUSEBENCH_NAMES_##sixteens "}, " rest "; }" \
                 : FUSEBENCH_TILE_##sixteens("+f") : "r"(static_cast<uint32_t>(add)), "l"(b), __VA_ARGS__);
#define FUSEBENCH_FROM_SHARED(width, sixteens, flag, nb, na, turned, ...) \
  FUSEBENCH_WGMMA(float, "k8.f32.tf32.tf32", width, sixteens, flag, na ", " nb ", add, 1, 1", "l"(a)) \
  FUSEBENCH_WGMMA(__half, "k16.f32.f16.f16", width, sixteens, flag, \
                  na ", " nb ", add, 1, 1, " turned ", 0", "l"(a), "n"(kTurned)) \
  FUSEBENCH_WGMMA(__nv_bfloat16, "k16.f32.bf16.bf16", width, sixteens, flag, \
                  na ", " nb ", add, 1, 1, " turned ", 0", "l"(a), "n"(kTurned))
#define FUSEBENCH_FROM_REGISTERS(width, sixteens, flag, nb, a0, a1, a2, a3) \
  FUSEBENCH_WGMMA(float, "k8.f32.tf32.tf32", width, sixteens, flag, \
                  "{" a0 ", " a1 ", " a2 ", " a3 "}, " nb ", add, 1, 1", "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3])) \
  FUSEBENCH_WGMMA(__half, "k16.f32.f16.f16", width, sixteens, flag, \
                  "{" a0 ", " a1 ", " a2 ", " a3 "}, " nb ", add, 1, 1, 0", "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]))
#define FUSEBENCH_FIRST_WGMMA(type) \
  asm volatile("wgmma.mma_async.sync.aligned.m64n128k16.f32." type "." type " {" FUSEBENCH_NAMES_4 "}, " \
               "%64, %65, 0, 1, 1, 0, 0;" : FUSEBENCH_TILE_4("=f") : "l"(a), "l"(b))
// clang-format on

// tile = a b^T, or tile += a b^T, for 32 bytes of K, with both operands in shared memory. For `float` they
// are TF32. With kTurned, a 16-bit `a` has its rows innermost.
template <class Operand, int kTurned = 0, int kSize>
__device__ __forceinline__ void wgmma(float (&tile)[kSize], uint64_t a, uint64_t b, bool add) {
  static_assert(kSize == 8 || (kSize % 16 == 0 && kSize <= 128));
  FUSEBENCH_WIDTHS(FUSEBENCH_FROM_SHARED)
}

// The same with `a` in registers. In lane l, a[h + 2g] holds row 8h + l / 4, and of it column 4g + l % 4 for
// TF32, or columns 8g + 2 (l % 4) and the next for FP16.
template <class Operand, int kSize>
__device__ __forceinline__ void wgmma(float (&tile)[kSize], const uint32_t (&a)[4], uint64_t b, bool add) {
  static_assert(kSize % 16 == 0 && kSize <= 128 && !std::is_same_v<Operand, __nv_bfloat16>);
  FUSEBENCH_WIDTHS(FUSEBENCH_FROM_REGISTERS)
}

// tile = a b^T, telling the compiler that the tile need not be defined beforehand.
template <class Operand>
__device__ __forceinline__ void first_wgmma(Accumulator& tile, uint64_t a, uint64_t b) {
  if constexpr (std::is_same_v<Operand, __nv_bfloat16>) {
    FUSEBENCH_FIRST_WGMMA("bf16");
  } else {
    FUSEBENCH_FIRST_WGMMA("f16");
  }
}

// A warp's 16 x 8 sums += 16 x 4 times 4 x 8. Lane l gives rows l / 4 and 8 more of the first, and that
// column of the second, each at l % 4 along the sum.
__device__ __forceinline__ void multiply_doubles(double (&sums)[4], double upper, double lower,
                                                 double right) {
  asm volatile(
      "mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
      : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
      : "d"(upper), "d"(lower), "d"(right));
}

}  // namespace fusebench::cuda::sm90
