// The sink of the GEMMs: what becomes of a piece of a linear layer's sums, which a warp holds in registers.
//
// One formula may give values for the engine to store. A second takes them, or the sums, to a reducer, over
// windows of any size up to the piece. The outlet gets each state.
//
// An engine describes its piece by a type whose of_value(i) and of_lane(lane) add up to a value's spot. Each
// bit of i or of the lane is one bit of the row or of the column, so a window is a set of those bits.
#pragma once

#include "kernels/cuda/formula.cuh"
#include "kernels/cuda/matrix_sink_arguments.h"

namespace fusebench::cuda {

constexpr int kPieceValues = 16;  // of a lane

template <class Stored, class Before, int kWindowRows, int kWindowColumns, class Outlet>
class PieceSink {
  using Reducer = typename Outlet::Reducer;
  using State = typename Outlet::State;

 public:
  static constexpr bool kStores = Stored::kExists;

  // For a whole warp. A piece outside the result may have a negative row.
  template <class Piece, class Arguments>
  static __device__ __forceinline__ void take(const Arguments& engine, float (&values)[kPieceValues],
                                              Spot corner) {
    const MatrixSinkArguments& args = static_cast<const WithSink<Arguments>&>(engine).sink;
    if (corner.row < 0 || !is_within(corner, args.sizes)) return;
    const Spot first = corner + Piece::of_lane(threadIdx.x % 32);
    float reduced[kPieceValues];
    if constexpr (kStores) apply<Stored, Piece>(args.stored, args.sizes, first, values);
#pragma unroll
    for (int i = 0; i < kPieceValues; ++i) {
      reduced[i] = values[i];
      // The reducer must see what a later kernel will read.
      Stored::for_each_write([&]<class T>(T, int) {
        reduced[i] = static_cast<float>(static_cast<typename T::Element>(values[i]));
      });
    }
    if constexpr (Outlet::kExists) {
      apply<Before, Piece>(args.before, args.sizes, first, reduced);
      reduce<Piece>(args, first, reduced);
    }
  }

 private:
  static __device__ constexpr bool is_within(Spot spot, Spot sizes) {
    return spot.row < sizes.row && spot.column < sizes.column;
  }

  // The bits of the numbers below `count` that do not lead out of a window.
  template <class SpotOf>
  static __device__ constexpr int bits_within_window(int count, const SpotOf& spot_of) {
    int bits = 0;
    for (int bit = 1; bit < count; bit *= 2)
      bits += is_within(spot_of(bit), {kWindowRows, kWindowColumns}) ? bit : 0;
    return bits;
  }

  // How many numbers have only such bits, and the one of them at an index.
  static __device__ constexpr int count_with(int bits) {
    return 1 << (bits % 2 + bits / 2 % 2 + bits / 4 % 2 + bits / 8);
  }
  static __device__ constexpr int number_with(int bits, int index) {
    int number = 0;
    for (int bit = 1; bit < kPieceValues; bit *= 2) {
      if ((bits & bit) != 0) number += index % 2 * bit, index /= 2;
    }
    return number;
  }

  // A value outside the result reads the operands of one inside.
  template <class F, class Piece>
  static __device__ __forceinline__ void apply(const FormulaOperands& formula, Spot sizes, Spot first,
                                               float (&values)[kPieceValues]) {
    typename F::Values all[kPieceValues];
    F::for_each_read([&]<class T>(T, int read) {
      const StridedTensor& tensor = formula.reads[read];
#pragma unroll
      for (int i = 0; i < kPieceValues; ++i) {
        const Spot spot = first + Piece::of_value(i);
        int place[kMatrixDimensions] = {min(spot.row, sizes.row - 1), min(spot.column, sizes.column - 1)};
#pragma unroll
        for (int d = 0; d < kMatrixDimensions; ++d) {
          if ((T::kVaries >> (kMatrixDimensions + d) & 1) != 0)
            place[d] /= static_cast<uint32_t>(tensor.strides[kMatrixDimensions + d]);
        }
        all[i][1 + read] = read_only(T::at(tensor, place));
      }
    });
#pragma unroll
    for (int i = 0; i < kPieceValues; ++i) {
      all[i][0] = values[i];
      F::evaluate(formula, all[i]);
      values[i] = all[i][F::kResult];
    }
  }

  template <class Piece>
  static __device__ __forceinline__ void reduce(const MatrixSinkArguments& args, Spot first,
                                                const float (&values)[kPieceValues]) {
    constexpr int kJoined = bits_within_window(kPieceValues, [](int i) { return Piece::of_value(i); });
    constexpr int kLanes = bits_within_window(32, [](int lane) { return Piece::of_lane(lane); });
    constexpr int kApart = kPieceValues - 1 - kJoined;
    State states[count_with(kApart)];
    const auto take_own = [&](const auto& presence_in) {
#pragma unroll
      for (int window = 0; window < count_with(kApart); ++window) {
        float batch[count_with(kJoined)];
#pragma unroll
        for (int i = 0; i < count_with(kJoined); ++i)
          batch[i] = values[number_with(kApart, window) + number_with(kJoined, i)];
        states[window] =
            Reducer::of(batch, presence_in(first + Piece::of_value(number_with(kApart, window))));
      }
    };
    if (is_within(first + Piece::of_value(kPieceValues - 1), args.sizes)) {
      take_own([](Spot) { return epilogue::reducers::All{}; });
    } else {
      take_own([&](Spot start) {
        return [=, sizes = args.sizes](int i) {
          return is_within(start + Piece::of_value(number_with(kJoined, i)), sizes);
        };
      });
    }
    merge_lanes<Piece, kLanes, kApart>(args, states, first, true);
  }

  // While two lanes have several states to merge, each takes half of them. That saves most of the shuffles,
  // and spreads the writing over the lanes.
  template <class Piece, int kLanes, int kApart, int kCount>
  static __device__ __forceinline__ void merge_lanes(const MatrixSinkArguments& args, State (&states)[kCount],
                                                     Spot first, bool writes) {
    constexpr int kLane = kLanes & -kLanes, kHalf = count_with(kApart) / 2;
    [[maybe_unused]] const bool is_upper = (threadIdx.x & kLane) != 0;
    if constexpr (kLanes == 0) {
#pragma unroll
      for (int window = 0; window < count_with(kApart); ++window) {
        const Spot spot = first + Piece::of_value(number_with(kApart, window));
        const Spot place{spot.row / kWindowRows, spot.column / kWindowColumns};
        if (writes && is_within(place, args.partials))
          Outlet::emit(args.outlet, states[window], {place.row, place.column});
      }
    } else if constexpr (kApart == 0) {
      states[0] = Reducer::merge(states[0], Outlet::of_other_lane(states[0], kLane));
      merge_lanes<Piece, kLanes - kLane, 0>(args, states, first, writes && !is_upper);
    } else {
#pragma unroll
      for (int i = 0; i < kHalf; ++i) {
        const State lower = states[i], upper = states[kHalf + i];
        states[i] =
            Reducer::merge(is_upper ? upper : lower, Outlet::of_other_lane(is_upper ? lower : upper, kLane));
      }
      constexpr int kTraded = number_with(kApart, kHalf);
      merge_lanes<Piece, kLanes - kLane, kApart - kTraded>(
          args, states, first + (is_upper ? Piece::of_value(kTraded) : Spot{}), writes);
    }
  }
};

// An engine takes a sink in the place of a tail of tails.cuh.
template <class Tail>
concept IsSink = requires {
  Tail::kStores;
};

template <class Tail>
constexpr bool kStoresValues = !IsSink<Tail> || requires {
  requires Tail::kStores;
};

template <class Tail, class EngineArguments>
using ArgumentsFor = std::conditional_t<IsSink<Tail>, WithSink<EngineArguments>, EngineArguments>;

}  // namespace fusebench::cuda
