#include "kernels/cuda/sm90_tensor_map.h"

#include "kernels/cuda/driver.h"

namespace fusebench::cuda::sm90 {
namespace {

CUtensorMapDataType data_type(Products products) {
  if (products == Products::Tf32) return CU_TENSOR_MAP_DATA_TYPE_TFLOAT32;
  return products == Products::Split ? CU_TENSOR_MAP_DATA_TYPE_FLOAT32 : CU_TENSOR_MAP_DATA_TYPE_UINT16;
}

CUtensorMapSwizzle swizzle(int box_bytes) {
  return box_bytes == 128 ? CU_TENSOR_MAP_SWIZZLE_128B : CU_TENSOR_MAP_SWIZZLE_64B;
}

struct Dimension {
  int64_t size, stride;
  int box;
};

// The matrix's columns are the innermost dimension, and these follow.
CUtensorMap map_with(const TiledMatrix& matrix, std::initializer_list<Dimension> dimensions) {
  static auto* const encode = from_driver<decltype(cuTensorMapEncodeTiled)>("cuTensorMapEncodeTiled");
  const int bytes = element_bytes(matrix.products);
  cuuint64_t sizes[5] = {static_cast<cuuint64_t>(matrix.columns)};
  cuuint64_t strides[4] = {};
  cuuint32_t box[5] = {static_cast<cuuint32_t>(matrix.box_bytes / bytes)};
  const cuuint32_t steps[5] = {1, 1, 1, 1, 1};
  cuuint32_t rank = 1;
  for (const Dimension& dimension : dimensions) {
    sizes[rank] = dimension.size;
    strides[rank - 1] = dimension.stride * bytes;
    box[rank++] = dimension.box;
  }
  CUtensorMap map;
  check(encode(&map, data_type(matrix.products), rank, const_cast<void*>(matrix.data), sizes, strides, box,
               steps, CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle(matrix.box_bytes),
               CU_TENSOR_MAP_L2_PROMOTION_L2_256B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
        "describing a matrix to TMA");
  return map;
}

}  // namespace

CUtensorMap make_tensor_map(const TiledMatrix& matrix) {
  const Dimension rows{matrix.rows, matrix.row_stride, matrix.box_rows};
  return matrix.matrices > 0 ? map_with(matrix, {rows, {matrix.matrices, matrix.matrix_stride, 1}})
                             : map_with(matrix, {rows});
}

CUtensorMap make_shuffled_map(const TiledMatrix& matrix) {
  const int64_t row = matrix.row_stride;
  const Dimension pair{2, row, 2};
  const Dimension lanes{4, kVectorChannels * row, 4};
  const Dimension pairs{kVectorChannels / 2, 2 * row, kVectorChannels / 2};
  const Dimension groups{matrix.rows / kShuffledChannels, kShuffledChannels * row,
                         matrix.box_rows / kShuffledChannels};
  return map_with(matrix, {pair, lanes, pairs, groups});
}

CUtensorMap make_images_map(const TiledImages& images) {
  static auto* const encode = from_driver<decltype(cuTensorMapEncodeIm2col)>("cuTensorMapEncodeIm2col");
  const int bytes = element_bytes(images.products);
  // Each of these runs from the innermost dimension out.
  cuuint64_t sizes[5] = {static_cast<cuuint64_t>(images.channels)};
  cuuint64_t strides[4];
  cuuint32_t steps[5] = {1, 1, 1, 1, 1};
  int lower[3], upper[3];
  for (int i = 0; i < 3; ++i) {
    const Axis& axis = images.axes[2 - i];
    sizes[i + 1] = axis.size;
    strides[i] = axis.x_stride * bytes;
    steps[i + 1] = axis.stride;
    lower[i] = -axis.padding;
    upper[i] = static_cast<int>(axis.upper_corner(i == 0 ? images.pitch : axis.out));
  }
  sizes[4] = images.images;
  strides[3] = images.image_stride * bytes;
  CUtensorMap map;
  check(encode(&map, data_type(images.products), 5, const_cast<void*>(images.data), sizes, strides, lower,
               upper, images.box_bytes / bytes, images.box_rows, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
               swizzle(images.box_bytes), CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
               CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
        "describing images to TMA");
  return map;
}

}  // namespace fusebench::cuda::sm90
