// The streaming engine's epilogue.
//
// Sums pass through shared memory in pieces of four cells, a cell being a warp's 16 rows x 8 columns. After
// that a lane holds 16 values whose stores are contiguous with its neighbours'. The pieces are a loop, so the
// tail's code is there once.
#pragma once

#include "kernels/cuda/sm90_product_exact.cuh"

namespace fusebench::cuda::sm90::streaming {

// With the channels innermost, a warp stages 16 rows x 32 columns of its own. A lane takes 4 x 4 of them.
template <class S>
struct RowPieces {
  static constexpr int kLaneRows = 4, kLaneColumns = 4;
  static constexpr int kAcross = S::kColumns / 32;
  static constexpr int kPitch = 40;  // free of bank conflicts

  static __device__ constexpr int block(int piece, int) { return piece / kAcross; }
  static __device__ constexpr int first_column(int piece, int cell) {
    return piece % kAcross * 32 + 8 * cell;
  }
  // Of the first row and column of a cell, and of a step from there.
  static __device__ constexpr int cell_place(int warp, int cell) { return warp * 16 * kPitch + 8 * cell; }
  static __device__ constexpr int step(int rows, int columns) { return rows * kPitch + columns; }

  static __device__ constexpr Spot of_value(int i) { return {i / 4 * 4, i % 4}; }
  static __device__ constexpr Spot of_lane(int lane) { return {lane / 8, lane % 8 * 4}; }
  static __device__ int row(int piece, int warp, int lane, int i) {
    return piece / kAcross * 64 + warp * 16 + of_lane(lane).row + 4 * i;
  }
  static __device__ int column(int piece, int, int lane) {
    return piece % kAcross * 32 + of_lane(lane).column;
  }
  static __device__ void take(const float* staging, int warp, int lane, float (&values)[kPieceValues]) {
#pragma unroll
    for (int i = 0; i < kLaneRows; ++i) {
      const float4 quad =
          *reinterpret_cast<const float4*>(staging + step(warp * 16 + lane / 8 + 4 * i, lane % 8 * 4));
      values[4 * i] = quad.x, values[4 * i + 1] = quad.y, values[4 * i + 2] = quad.z;
      values[4 * i + 3] = quad.w;
    }
  }
  static __device__ void sync(int) { __syncwarp(); }
  static __device__ bool any(bool mine, int) { return __any_sync(kAllLanes, mine); }
};

// With the pixels innermost, the warpgroup stages a few columns of all its rows, and a warp takes whole ones.
template <class S>
struct PlanePieces {
  static constexpr int kLaneRows = 2 * S::kBlocks, kLaneColumns = 8 / S::kBlocks;
  static constexpr int kCellsAcross = 4 / S::kBlocks;
  static constexpr int kPitch = S::kRows + 4;

  static __device__ constexpr int block(int, int cell) { return cell / kCellsAcross; }
  static __device__ constexpr int first_column(int piece, int cell) {
    return 8 * (piece * kCellsAcross + cell % kCellsAcross);
  }
  static __device__ constexpr int cell_place(int warp, int cell) {
    return step(cell / kCellsAcross * 64 + warp * 16, cell % kCellsAcross * 8);
  }
  static __device__ constexpr int step(int rows, int columns) { return columns * kPitch + rows; }

  static __device__ int row(int, int, int lane, int i) { return lane + kWarp * i; }
  static __device__ int column(int piece, int warp, int) { return (4 * piece + warp) * kLaneColumns; }
  static __device__ void take(const float* staging, int warp, int lane, float (&values)[kPieceValues]) {
#pragma unroll
    for (int i = 0; i < kPieceValues; ++i)
      values[i] = staging[step(lane + i / kLaneColumns * kWarp, warp * kLaneColumns + i % kLaneColumns)];
  }
  static __device__ void sync(int warpgroup) { named_barrier_wait(1 + warpgroup, kWarpgroup); }
  static __device__ bool any(bool mine, int warpgroup) {
    return any_at_named_barrier(1 + warpgroup, kWarpgroup, mine);
  }
};

template <class S, class Tail>
class Finisher {
  static constexpr bool kPlanar = S::kOutput == OutputOrder::Planes;
  static constexpr int kPieces = S::kBlocks * S::kColumns / 32;
  using Pieces = std::conditional_t<kPlanar, PlanePieces<S>, RowPieces<S>>;
  using Element = typename S::Element;
  static constexpr int kLaneRows = Pieces::kLaneRows, kLaneColumns = Pieces::kLaneColumns;

 public:
  __device__ Finisher(const Arguments& args, const Shared<S>& shared, int table, int warp, int first_channel)
      : args_(args),
        table_(shared->tables[table][warp / 4]),
        staging_(shared->staging[warp / 4]),
        warpgroup_(warp / 4),
        warp_(warp % 4),
        lane_(threadIdx.x % kWarp),
        first_channel_(first_channel) {}

  __device__ __forceinline__ void run(const typename S::Sums& sums) const {
    bool is_careful = false;
    if constexpr (S::kScaled) is_careful = Pieces::any(may_be_in_doubt(sums), warpgroup_);
#pragma unroll 1
    for (int piece = 0; piece < kPieces; ++piece) {
      if (first_channel_ + Pieces::first_column(piece, 0) >= args_.plan.shape.out_channels) continue;
      Pieces::sync(warpgroup_);
      visit_piece<0, kPieces>(piece, [&]<int kPiece>() { stage<kPiece>(sums); });
      if (is_careful) unscale_and_repair(piece);
      Pieces::sync(warpgroup_);
      finish(piece, is_careful);
    }
  }

 private:
  // Sum 2h + e of a cell, as this lane got it from wgmma.
  [[nodiscard]] __device__ __forceinline__ float& staged(int cell, int i) const {
    return staging_[Pieces::cell_place(warp_, cell) + Pieces::step(lane_ / 4, lane_ % 4 * 2) +
                    Pieces::step(i / 2 * 8, i % 2)];
  }

  template <int kPiece>
  __device__ __forceinline__ void stage(const typename S::Sums& sums) const {
#pragma unroll
    for (int i = 0; i < kPieceValues; i += 2) {
      const int cell = i / 4;
      const float* pair = &sums[Pieces::block(kPiece, cell)][Pieces::first_column(kPiece, cell) / 2 + i % 4];
      if constexpr (kPlanar) {
        store_shared(&staged(cell, i % 4), pair[0]);
        store_shared(&staged(cell, i % 4 + 1), pair[1]);
      } else {
        store_shared(&staged(cell, i % 4), pair[0], pair[1]);
      }
    }
  }

  // Most tiles have no tiny values, and most of the others no sum that is small enough for them to matter.
  [[nodiscard]] __device__ __forceinline__ bool may_be_in_doubt(const typename S::Sums& sums) const {
    float of_columns = 0;
#pragma unroll
    for (int i = 0; i < S::kColumns; i += kWarp) of_columns = fmaxf(of_columns, table_.doubt[i + lane_]);
    of_columns = __uint_as_float(__reduce_max_sync(kAllLanes, __float_as_uint(of_columns)));
    bool any = of_columns == INFINITY;
#pragma unroll
    for (int i = 0; i < 2 * S::kBlocks; ++i) {
      const RowEntry& row = table_.rows[i / 2 * 64 + warp_ * 16 + i % 2 * 8 + lane_ / 4];
      const float doubt = row.pixel < 0 ? 0.0F : row.doubt + of_columns;
      if (!__any_sync(kAllLanes, doubt > 0)) continue;
      uint32_t below_smallest = ~0U;  // Zero wraps round, and drops out.
#pragma unroll
      for (int j = 0; j < S::kColumns / 4; ++j) {
        const float sum = sums[i / 2][j / 2 * 4 + i % 2 * 2 + j % 2];
        below_smallest = min(below_smallest, __float_as_uint(sum) * 2 - 1);
      }
      any = any || below_smallest < __float_as_uint(doubt) * 2;
    }
    return any;
  }

  // Packing keeps a value that is not zero from becoming so. A sum of zero is therefore trusted.
  __device__ __forceinline__ void unscale_and_repair(int piece) const {
#pragma unroll 1
    for (int cell = 0; cell < 4; ++cell) {
      const RowEntry* rows = table_.rows + Pieces::block(piece, cell) * 64 + warp_ * 16 + lane_ / 4;
      const int first_column = Pieces::first_column(piece, cell);
      bool is_in_doubt = false;
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const RowEntry& row = rows[i / 2 * 8];
        const int column = first_column + lane_ % 4 * 2 + i % 2;
        const float doubt = row.doubt + table_.doubt[column];
        const float sum = staged(cell, i);
        const bool is_stored = row.pixel >= 0 && first_channel_ + column < args_.plan.shape.out_channels;
        is_in_doubt |= is_stored && (doubt == INFINITY || (sum != 0 && fabsf(sum) < doubt));
        staged(cell, i) = sum * table_.unscale[column] * row.unscale;
      }
      if (!__any_sync(kAllLanes, is_in_doubt)) continue;
      double exact[4] = {};
      exact_cell<(kPieces <= 4   ? 16
                  : kPieces <= 8 ? 8
                                 : 2)>(args_, rows[0].pixel, rows[8].pixel, first_channel_ + first_column,
                                       exact);
#pragma unroll
      for (int i = 0; i < 4; ++i) staged(cell, i) = static_cast<float>(exact[i]);
    }
  }

  __device__ __forceinline__ void finish(int piece, bool is_unscaled) const {
    const ProductShape& shape = args_.plan.shape;
    const int column = Pieces::column(piece, warp_, lane_);
    float values[kPieceValues];
    Pieces::take(staging_, warp_, lane_, values);
    RowEntry rows[kLaneRows];
#pragma unroll
    for (int r = 0; r < kLaneRows; ++r) rows[r] = table_.rows[Pieces::row(piece, warp_, lane_, r)];
#pragma unroll
    for (int c = 0; c < kLaneColumns; ++c) {
      const float bias = table_.bias[column + c];
      const float unscale = S::kScaled && !is_unscaled ? table_.unscale[column + c] : 1.0F;
#pragma unroll
      for (int r = 0; r < kLaneRows; ++r) {
        float& value = values[r * kLaneColumns + c];
        value = S::kScaled ? fmaf(value * unscale, is_unscaled ? 1.0F : rows[r].unscale, bias) : value + bias;
      }
    }

    // A value that is not stored gets the place of one that exists.
    const int channels = shape.out_channels;
    const int channel = first_channel_ + column;
    const auto place_of = [&](int i) -> epilogue::Place {
      const RowEntry& row = rows[i / kLaneColumns];
      const int64_t pixel = max(row.pixel, 0);
      if constexpr (S::kOutput == OutputOrder::Rows) {
        const int first = min(channel, channels - 4);
        return {pixel * channels + first + i % 4, pixel, int64_t{first} + i % 4, 0};
      }
      const int inside = min(channel + i % kLaneColumns, channels - 1);
      if constexpr (!kPlanar) return {pixel * channels + inside, pixel, inside, 0};
      const int plane = args_.plan.out_pixels.value;
      const int inner = max(row.pixel, 0) - row.image * plane;
      return {int64_t{row.image} * channels * plane + inner + int64_t{inside} * plane, row.image, inside,
              inner};
    };
    if constexpr (IsSink<Tail>) {
      Tail::template take<Pieces>(args_, values,
                                  {table_.rows[Pieces::row(piece, warp_, 0, 0)].pixel,
                                   first_channel_ + Pieces::first_column(piece, 0)});
    } else {
      Tail::apply(
          args_, values, [&](int i) { return table_.parameter[column + i % kLaneColumns]; }, place_of);
    }
    if (!kStoresValues<Tail>) return;

    auto* const output = static_cast<Element*>(args_.output);
    if constexpr (S::kOutput == OutputOrder::Rows) {
#pragma unroll
      for (int i = 0; i < kPieceValues; i += 4) {
        store_four_if(rows[i / 4].pixel >= 0 && channel < channels, output + place_of(i).offset, values + i);
      }
    } else {
#pragma unroll
      for (int c = 0; c < kLaneColumns; ++c) {
#pragma unroll
        for (int r = 0; r < kLaneRows; ++r) {
          const int i = r * kLaneColumns + c;
          store_if(rows[r].pixel >= 0 && channel + c < channels, output + place_of(i).offset, 0, values[i]);
        }
      }
    }
  }

  const Arguments& args_;
  const TileTable<S>& table_;
  float* staging_;
  int warpgroup_, warp_, lane_, first_channel_;
};

}  // namespace fusebench::cuda::sm90::streaming
