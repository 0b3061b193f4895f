// Describes a matrix to Hopper's copy engine.
#pragma once

#include <cuda.h>

#include <cstdint>

namespace fusebench::cuda::sm90 {

struct TiledMatrix {
  const void* data;
  int element_bytes;  // 2 or 4
  int64_t rows, columns, row_stride;
  int box_rows;
};

// Boxes are 128 bytes wide and swizzled; what lies outside the matrix reads as zero.
CUtensorMap make_tensor_map(const TiledMatrix& matrix);

}  // namespace fusebench::cuda::sm90
