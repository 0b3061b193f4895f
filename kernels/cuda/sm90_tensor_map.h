// Describes a matrix or a batch of images to TMA, Hopper's tensor memory accelerator.
#pragma once

#include <cuda.h>

#include <span>

#include "kernels/cuda/sm90_product_plan.h"

namespace fusebench::cuda::sm90 {

struct TiledMatrix {
  const void* data;
  Products products;  // What it is read for: for Tf32 the copy rounds, which the tensor cores would not.
  int64_t rows, columns, row_stride;
  int box_rows;
  int box_bytes = 128;
  int64_t matrices = 0, matrix_stride = 0;  // If it is a stack of them, which takes a third coordinate.
};

// Images with the channels innermost. A box is a run of the pixels that one tap reads.
struct TiledImages {
  const void* data;
  Products products;
  int64_t images, image_stride, channels;
  std::span<const Axis, 3> axes;
  int pitch;  // A line has so many places, which may be more than it has outputs.
  int box_rows, box_bytes;
};

// Boxes are swizzled; what lies outside the tensor reads as zero.
CUtensorMap make_tensor_map(const TiledMatrix& matrix);
// wgmma gives each of four lanes two columns in turn. Here each whole group of kShuffledChannels rows
// arrives in the order that gives a lane kVectorChannels neighbouring ones.
CUtensorMap make_shuffled_map(const TiledMatrix& matrix);
CUtensorMap make_images_map(const TiledImages& images);

}  // namespace fusebench::cuda::sm90
