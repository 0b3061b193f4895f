// From a layer and a tiling to a plan of the streaming engine, and the memory that it needs.
#pragma once

#include <optional>

#include "kernels/cuda/sm90_product_plan.h"

namespace fusebench::cuda::sm90 {

// Empty if the engine cannot run the layer so.
std::optional<ProductPlan> plan_product(const ProductShape& shape, Products products,
                                        const ProductTiling& tiling);

int shared_bytes(const ProductPlan& plan);

// Offsets into the scratch memory, in bytes.
struct ScratchLayout {
  int64_t x, weights, x_scales, weight_scales, partial_sums, counters, end;
};

ScratchLayout scratch_layout(const ProductPlan& plan);

// Whether TMA can read four channels at once, or more, wherever they start on a multiple of 16 bytes.
bool has_aligned_channels_in_x(const ProductShape& shape, int element_bytes);
bool has_aligned_channels_in_weights(const ProductShape& shape, int element_bytes);

// Whether x is packed a row at a time, like the weights, rather than as images.
inline bool packs_rows(const ProductPlan& plan) { return plan.is_matrix && plan.shape.in_pixels() == 1; }

}  // namespace fusebench::cuda::sm90
