// The streaming engine's epilogue for OutputOrder::Vectors.
//
// The weights' rows were shuffled as they were loaded, so the sums that wgmma gives a lane are those of
// neighbouring channels. They go from its registers to memory, and leave shared memory to the products.
#pragma once

#include "kernels/cuda/sm90_product_state.cuh"

namespace fusebench::cuda::sm90::streaming {

template <class S, class Tail>
class VectorFinisher {
  using Element = typename S::Element;
  // A piece is a warp's 16 rows x one group of columns, and a lane has two rows of it.
  static constexpr int kAcross = S::kColumns / kShuffledChannels, kPieces = S::kBlocks * kAcross;
  static constexpr int kValues = 2 * kVectorChannels;
  // Pieces are a loop, so that the tail's code is not there for each. Two at once hide each other's waits.
  static constexpr int kPiecesAtOnce = kPieces > 8 ? 1 : 2;

 public:
  static __device__ constexpr Spot of_value(int i) { return {i / kVectorChannels * 8, i % kVectorChannels}; }
  static __device__ constexpr Spot of_lane(int lane) { return {lane / 4, lane % 4 * kVectorChannels}; }

  __device__ VectorFinisher(const Arguments& args, const Shared<S>& shared, int table, int warp,
                            int first_channel)
      : args_(args),
        table_(shared->tables[table][warp / 4]),
        first_row_(warp % 4 * 16 + threadIdx.x % kWarp / 4),
        first_column_(threadIdx.x % 4 * kVectorChannels),
        first_channel_(first_channel) {}

  __device__ __forceinline__ void run(const typename S::Sums& sums) const {
#pragma unroll kPiecesAtOnce
    for (unsigned piece = 0; piece < kPieces; ++piece) {
      const int group = piece % kAcross * kShuffledChannels;
      float bias[kVectorChannels], values[kValues];
#pragma unroll
      for (int i = 0; i < kVectorChannels; ++i) bias[i] = table_.bias[group + first_column_ + i];
      const RowEntry* rows = table_.rows + piece / kAcross * 64 + first_row_;
      const int pixels[2] = {rows[0].pixel, rows[8].pixel};
      visit_piece<0, kPieces>(piece, [&]<int kPiece>() { take<kPiece>(sums, bias, values); });
      if constexpr (IsSink<Tail>) {
        const int first_pixel = table_.rows[piece / kAcross * 64 + (first_row_ & -kStreamingPiece.row)].pixel;
        Tail::template take<VectorFinisher>(args_, values, {first_pixel, first_channel_ + group});
      }
      if constexpr (kStoresValues<Tail>) finish(group, pixels, values);
    }
  }

 private:
  template <int kPiece>
  static __device__ __forceinline__ void take(const typename S::Sums& sums,
                                              const float (&bias)[kVectorChannels],
                                              float (&values)[kValues]) {
#pragma unroll
    for (int i = 0; i < kValues; ++i) {
      const int row = i / kVectorChannels, column = i % kVectorChannels;
      const float sum =
          sums[kPiece / kAcross][kPiece % kAcross * kValues + column / 2 * 4 + row * 2 + column % 2];
      // The compiler would choose among all pieces' values, one by one, in place of a branch.
      asm volatile("add.f32 %0, %1, %2;" : "=f"(values[i]) : "f"(sum), "f"(bias[column]));
    }
  }

  __device__ __forceinline__ void finish(int group, const int (&pixels)[2], float (&values)[kValues]) const {
    const int channels = args_.plan.shape.out_channels;
    const bool exists = first_channel_ + group < channels;
    // A value that is not stored gets the place of one that exists.
    const int64_t channel = first_channel_ + first_column_ + (exists ? group : 0);
    const auto place_of = [&](int i) -> PlaceInVector {
      const int64_t pixel = max(pixels[i / kVectorChannels], 0);
      const int index = i % kVectorChannels;
      return {{pixel * channels + channel + index, pixel, channel + index, 0}, index};
    };
    if constexpr (!IsSink<Tail>) {
      Tail::apply(
          args_, values, [&](int i) { return table_.parameter[group + first_column_ + i % kVectorChannels]; },
          place_of);
    }
#pragma unroll
    for (int i = 0; i < kValues; i += kVectorChannels) {
      store_eight_if(exists && pixels[i / kVectorChannels] >= 0,
                     static_cast<Element*>(args_.output) + place_of(i).offset, values + i);
    }
  }

  const Arguments& args_;
  const TileTable<S>& table_;
  int first_row_, first_column_, first_channel_;
};

}  // namespace fusebench::cuda::sm90::streaming
