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

}  // namespace

CUtensorMap make_tensor_map(const TiledMatrix& matrix) {
  static auto* const encode = from_driver<decltype(cuTensorMapEncodeTiled)>("cuTensorMapEncodeTiled");
  const int bytes = element_bytes(matrix.products);
  const cuuint64_t sizes[] = {static_cast<cuuint64_t>(matrix.columns), static_cast<cuuint64_t>(matrix.rows),
                              static_cast<cuuint64_t>(matrix.matrices)};
  const cuuint64_t strides[] = {static_cast<cuuint64_t>(matrix.row_stride * bytes),
                                static_cast<cuuint64_t>(matrix.matrix_stride * bytes)};
  const cuuint32_t box[] = {static_cast<cuuint32_t>(matrix.box_bytes / bytes),
                            static_cast<cuuint32_t>(matrix.box_rows), 1};
  const cuuint32_t steps[] = {1, 1, 1};
  CUtensorMap map;
  check(encode(&map, data_type(matrix.products), matrix.matrices > 0 ? 3 : 2, const_cast<void*>(matrix.data),
               sizes, strides, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle(matrix.box_bytes),
               CU_TENSOR_MAP_L2_PROMOTION_L2_256B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
        "describing a matrix to TMA");
  return map;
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
