// The precisions that the Hopper engines multiply in.
#pragma once

#include <cstdint>

namespace fusebench::cuda {

// The most shared memory that a Hopper block may ask for.
constexpr int kHopperSharedBytes = 227 * 1024;

}  // namespace fusebench::cuda

namespace fusebench::cuda::sm90 {

enum class Products : int32_t {
  Float16,
  BFloat16,
  Tf32,   // float32 tensors, rounded to 11 significant bits
  Split,  // float32 tensors as high and low FP16 parts, for FP32's precision
};

// Multiprocessors differ in speed. Blocks that take their work by a shared count end together, and stay near
// each other in memory, so that halos and partly written sectors meet in L2. It fills a cache line.
struct WorkCount {
  int taken;
  int padding[31];
};

constexpr int element_bytes(Products products) {
  return products == Products::Float16 || products == Products::BFloat16 ? 2 : 4;
}

}  // namespace fusebench::cuda::sm90
