// Whether a GEMM engine beats libtorch's product and one pass, judged from sizes alone.
#pragma once

#include "kernels/cuda/sm90_products.h"

namespace fusebench::cuda::sm90 {

struct GemmShape {
  int64_t batch, features, depth;
  // Whether the engine can read the operand as it lies, without a copy.
  bool x_aligned = true, weight_aligned = true;
};

bool gemm_pays(const GemmShape& shape, Products products, int multiprocessors);

}  // namespace fusebench::cuda::sm90
