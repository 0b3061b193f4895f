// One fused step that pools, reduces or normalises, with the layer before it if there is one. Unlike a
// region it is for one set of sizes, and has no gradient.
#pragma once

#include "kernels/epilogue/reducers.h"
#include "kernels/plan/factors.h"
#include "kernels/plan/region.h"

namespace fusebench::plan {

constexpr int kMostClusterRank = 5;
constexpr int64_t kMostClusterElements = (int64_t{1} << 31) - (1 << 16);  // The kernels count in 32 bits.

// Its operands are earlier ones.
struct Primitive {
  enum class Kind {
    Tensor,   // the step's tensor number x
    Layer,    // the result of the step's region
    Stage,    // of x and p, which have its sizes
    Round,    // x to `dtype`
    Reshape,  // x
    Repeat,   // x, as repeated() of factors.h does
    Reduce,   // x over each whole window. It is no value itself, and `a` is the epsilon.
    Result,   // number p of the reduction x
  };

  Kind kind;
  Sizes sizes;
  int x = 0, p = 0;
  epilogue::Op op = epilogue::Op::Add;
  double a = 0, b = 0;
  epilogue::Dtype dtype = epilogue::Dtype::Float32;
  epilogue::Reducer reducer = epilogue::Reducer::None;
  Sizes window;
};

struct ClusterOutput {
  int primitive;
  epilogue::Dtype dtype;
  Sizes strides;  // dense
};

// Its first tensors are the region's.
struct Cluster {
  std::optional<Region> region;
  std::vector<Primitive> primitives;
  std::vector<ClusterOutput> outputs;

  [[nodiscard]] int region_tensors() const {
    return region ? region->layer.tensors() + region->operands() : 0;
  }
};

// As for a region.
std::string encode(const Cluster& cluster);
Cluster decode_cluster(std::string_view text);

// Such as "conv2d: Relu(y); Max over [1, 1, 2, 2] Tanh".
std::string describe(const Cluster& cluster);

}  // namespace fusebench::plan
