// The box engine's sink: what becomes of a tile's sums, which lie in shared memory as a box for each channel.
//
// One formula may take them to memory. A second takes them, or what was stored, to a reducer: across the
// channels, or over windows of any size up to the box. The outlet gets each state.
#pragma once

#include "kernels/cuda/sm90_box_state.cuh"

namespace fusebench::cuda::sm90::boxed {

// Along an axis whose bit is in kWholeMask, a window is all that the box has of it, which may be less at an
// edge.
template <int kZ, int kY, int kX, int kWholeMask>
struct Window {
  static constexpr int kVolume = kZ * kY * kX;
  static constexpr bool kIsAcrossChannels = kVolume == 1;

  static __device__ constexpr int size(int axis) { return axis == 0 ? kZ : (axis == 1 ? kY : kX); }
  static __device__ constexpr bool is_whole(int axis) { return (kWholeMask >> axis & 1) != 0; }
};

template <class S, class Stored, Stores kStores, class Before, class W, class Outlet>
class Sink {
  using Reducer = typename Outlet::Reducer;
  static constexpr int kBatch = 16;
  static constexpr bool kReducesChannels = Outlet::kExists && W::kIsAcrossChannels;
  static constexpr bool kReducesWindows = Outlet::kExists && !W::kIsAcrossChannels;

 public:
  __device__ Sink(const BoxArguments& args, Shared<S>& shared, const Tile& tile)
      : args_(args), shared_(shared), tile_(tile) {
    S::for_each_side([&]<class Side>(Side, int a) {
      origin_[a] = tile.origin<Side>(a);
      extent_[a] = (args.geometry.axes[a].out - origin_[a] + Side::kPasses - 1) / Side::kPasses;
    });
  }

  // A thread for each channel reads its bias and operands, which `meanwhile` hides the wait for.
  template <class Work>
  __device__ __forceinline__ void fill_tables(const Work& meanwhile) const {
    const int column = threadIdx.x;
    const int channel = min(tile_.first_channel + column, args_.geometry.out_channels - 1);
    const auto for_each_operand = [&](const auto& visit) {
      const auto filtered = [&]<class T>(T type, const StridedTensor& tensor, int row) {
        if constexpr ((T::kVaries & kPositionBits) == 0) visit(type, tensor, row);
      };
      Stored::for_each_read([&](auto type, int i) { filtered(type, args_.stored.reads[i], i); });
      Before::for_each_read(
          [&](auto type, int i) { filtered(type, args_.before.reads[i], Stored::kReads + i); });
    };
    float bias = -0.0F, operands[kMostReads] = {};
    if (column < S::kColumns) {
      if (args_.bias != nullptr)
        bias = read_only(static_cast<const typename S::Element*>(args_.bias) + channel);
      for_each_operand([&]<class T>(T, const StridedTensor& tensor, int row) {
        const int group =
            (T::kVaries >> kBoxDimensions) != 0 ? channel / tensor.strides[kBoxDimensions] : channel;
        operands[row] = read_only(T::at(tensor, {tile_.image, group}));
      });
    }
    meanwhile();
    if (column >= S::kColumns) return;
    shared_.bias[column] = bias;
    for_each_operand(
        [&](auto, const StridedTensor&, int row) { shared_.operands[row][column] = operands[row]; });
  }

  __device__ __forceinline__ void run() const {
    if constexpr (kStores != Stores::ByPosition) {
      Stored::for_each_write([&](auto type, int) { take_runs(type); });
    } else if constexpr (Stored::kExists || kReducesChannels) {
#pragma unroll 1
      for (uint32_t index = threadIdx.x; index < (S::kPositions > S::kThreads ? S::kPositions : S::kThreads);
           index += S::kThreads)
        take_position(index % S::kPositions, index / S::kPositions * kMostSliceColumns);
    }
    if constexpr (Stored::kExists && kReducesWindows) __syncthreads();
    if constexpr (kReducesWindows) take_windows();
  }

 private:
  struct Spot {
    int column;
    Position position;
  };

  [[nodiscard]] __device__ int columns() const {
    return min(S::kColumns, args_.geometry.out_channels - tile_.first_channel);
  }

  // A spot outside the result gets the place of one inside.
  template <bool kMayBeOutside>
  __device__ __forceinline__ void locate(const Spot& spot, int (&place)[kBoxDimensions]) const {
    place[0] = tile_.image;
    place[1] = min(tile_.first_channel + spot.column, args_.geometry.out_channels - 1);
    S::for_each_side([&]<class Side>(Side, int a) {
      place[2 + a] = origin_[a] + spot.position.along[a] * Side::kPasses;
      if (kMayBeOutside) place[2 + a] = min(place[2 + a], args_.geometry.axes[a].out - 1);
    });
  }

  template <class F, bool kMayBeOutside, int kCount, class SpotOf>
  __device__ __forceinline__ void apply(const FormulaArguments& formula, int first_row,
                                        float (&values)[kCount], const SpotOf& spot_of) const {
    typename F::Values all[kCount];
    F::for_each_read([&]<class T>(T, int read) {
#pragma unroll
      for (int i = 0; i < kCount; ++i) {
        if constexpr ((T::kVaries & kPositionBits) == 0) {
          all[i][1 + read] = shared_.operands[first_row + read][spot_of(i).column];
        } else {
          int place[kBoxDimensions];
          locate<kMayBeOutside>(spot_of(i), place);
          all[i][1 + read] = read_only(T::template at<int64_t>(formula.reads[read], place));
        }
      }
    });
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      all[i][0] = values[i];
      F::evaluate(formula, all[i]);
      values[i] = all[i][F::kResult];
    }
  }

  // A thread goes through the channels of one position, so a warp's stores are runs along a line.
  __device__ __forceinline__ void take_position(int index, int first_column) const {
    const Position position = Position::in_box(index, S::Y::kExtent, S::X::kExtent);
    const int end = min(first_column + kMostSliceColumns, columns());
    if (first_column >= end || position.along[0] >= extent_[0] || position.along[1] >= extent_[1] ||
        position.along[2] >= extent_[2])
      return;
    int place[kBoxDimensions];
    locate<false>({first_column, position}, place);
    typename Outlet::State state = Reducer::none();
#pragma unroll 1
    for (int column = first_column; column < end; column += kBatch) {
      float* const staged = shared_.staging + column * S::kPitch + index;
      const auto spot_of = [&](int i) { return Spot{column + i, position}; };
      float values[kBatch];
#pragma unroll
      for (int i = 0; i < kBatch; ++i) values[i] = staged[i * S::kPitch];
      Stored::for_each_write([&]<class T>(T, int) {
        apply<Stored, false>(args_.stored, 0, values, spot_of);
        const StridedTensor& output = args_.stored.writes[0];
        place[1] = tile_.first_channel + column;
        auto* const first = T::template at<int64_t>(output, place);
#pragma unroll
        for (int i = 0; i < kBatch; ++i) {
          store_if(i < end - column, first + int64_t{i} * output.strides[1], 0, values[i]);
          values[i] = as_stored<T>(values[i]);
          if constexpr (kReducesWindows) staged[i * S::kPitch] = values[i];
        }
      });
      if constexpr (kReducesChannels) {
        apply<Before, false>(args_.before, Stored::kReads, values, spot_of);
        state = Outlet::with(state, values, end - column);
      }
    }
    place[1] = (tile_.first_channel + first_column) / min(S::kColumns, kMostSliceColumns);
    if constexpr (kReducesChannels) Outlet::emit(args_.outlet, state, place);
  }

  // The lines of the output follow one another.
  template <class Output>
  __device__ __forceinline__ void take_runs(Output /*type*/) const {
    constexpr int kSector = kSectorBytes / sizeof(typename Output::Element);
    constexpr int kLines = kStores == Stores::Slices ? S::Y::kExtent : 1;
    constexpr int kMost = kLines * S::X::kExtent, kRuns = S::kPositions / kMost, kWarps = S::kThreads / kWarp;
    constexpr int kTeam = kWarps > kRuns ? kWarps / kRuns : 1;
    const int width = min(extent_[2], S::X::kExtent);
#pragma unroll 1
    for (int item = warp_index(); item < kRuns * kTeam; item += kWarps) {
      const int index = item / kTeam * kMost;
      const Position corner = Position::in_box(index, S::Y::kExtent, S::X::kExtent);
      const int lines = min(kLines, extent_[1] - corner.along[1]);
      if (corner.along[0] >= extent_[0] || lines <= 0) continue;
      int place[kBoxDimensions];
      locate<false>({0, corner}, place);
      const int length = lines * width;
#pragma unroll(kMost < 256 ? 2 : 1)
      for (int column = item % kTeam; column < columns(); column += kTeam) {
        place[1] = tile_.first_channel + column;
        auto* const start = Output::template at<int64_t>(args_.stored.writes[0], place);
        const int shift = reinterpret_cast<uint64_t>(start) / sizeof(*start) % kSector;
        const int first = static_cast<int>(threadIdx.x % kWarp) - shift;
        constexpr int kCount = kMost < 8 * kWarp ? (kMost + kWarp - 1) / kWarp : 8;
        int done = 0;
#pragma unroll 1
        do {
          take_run<Output, kCount>(column, index, start, first + done, length);
        } while ((done += kCount * kWarp) < kMost && done - shift < length);
        if (done - shift < length) take_run<Output, 1>(column, index, start, first + done, length);
      }
    }
  }

  // Those of a lane's values that lie outside the run repeat one inside.
  template <class Output, int kCount>
  __device__ __forceinline__ void take_run(int column, int index, typename Output::Element* start, int first,
                                           int length) const {
    float* const staged = shared_.staging + column * S::kPitch + index;
    int places[kCount];
    float values[kCount];
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      places[i] = min(i == 0 ? max(first, 0) : first + i * kWarp, length - 1);
      if constexpr (kStores == Stores::Slices) {
        int line = places[i];
        const int x = args_.out_width.take_from(line);
        places[i] = line * S::X::kExtent + x;
      }
      values[i] = staged[places[i]];
    }
    apply<Stored, false>(args_.stored, 0, values, [&](int i) {
      return Spot{column, Position::in_box(index + places[i], S::Y::kExtent, S::X::kExtent)};
    });
    if constexpr (kReducesWindows) __syncwarp();
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const int offset = first + i * kWarp;
      const bool is_inside = (i > 0 || offset >= 0) && offset < length;
      store_if(is_inside, start + offset, 0, values[i]);
      if (kReducesWindows && is_inside) staged[places[i]] = as_stored<Output>(values[i]);
    }
    if constexpr (kReducesWindows) __syncwarp();
  }

  // The reducer must see what a later kernel will read.
  template <class Output>
  static __device__ __forceinline__ float as_stored(float value) {
    return static_cast<float>(static_cast<typename Output::Element>(value));
  }

  // A window has one thread for each 64 of its values, or a thread has a window in several channels.
  __device__ __forceinline__ void take_windows() const {
    constexpr int kTeam = W::kVolume > kBoxValues ? W::kVolume / kBoxValues : 1;
    constexpr int kShare = W::kVolume / kTeam, kWindows = S::kPositions / W::kVolume,
                  kTeams = S::kThreads / kTeam;
    constexpr int kColumnStep = kTeams > kWindows ? kTeams / kWindows : 1;
    bool is_cut = false;
    S::for_each_side(
        [&]<class Side>(Side, int a) { is_cut = is_cut || (W::is_whole(a) && extent_[a] < Side::kExtent); });
#pragma unroll 1
    for (uint32_t item = threadIdx.x / kTeam; item < kWindows * kColumnStep; item += kTeams) {
      const Position window =
          Position::in_box(item % kWindows, S::Y::kExtent / W::size(1), S::X::kExtent / W::size(2));
      int place[kBoxDimensions] = {tile_.image};
      bool exists = true;
      Position corner;
      S::for_each_side([&]<class Side>(Side, int a) {
        corner.along[a] = window.along[a] * W::size(a);
        place[2 + a] = W::is_whole(a)
                           ? tile_.box[a] * Side::kPasses + tile_.pass[a]
                           : origin_[a] / static_cast<uint32_t>(W::size(a)) + window.along[a] * Side::kPasses;
        exists = exists && place[2 + a] < args_.partials[a];
      });
      // Lanes that shuffle must stay together.
      if (kTeam == 1 && !exists) continue;
      const auto take = [&](int column) {
        auto state = is_cut ? share_of_window<kTeam, kShare, true>(column, corner)
                            : share_of_window<kTeam, kShare, false>(column, corner);
        state = Outlet::template across_lanes<1, kTeam>(state);
        place[1] = tile_.first_channel + column;
        if (kTeam == 1 || (exists && column < columns() && threadIdx.x % kTeam == 0))
          Outlet::emit(args_.outlet, state, place);
      };
      if constexpr (kTeam > 1) {
        take(item / kWindows);
      } else {
#pragma unroll(kShare < kBatch ? 2 * kBatch / kShare : 1)
        for (int column = item / kWindows; column < columns(); column += kColumnStep) take(column);
      }
    }
  }

  template <int kTeam, int kShare, bool kIsCut>
  [[nodiscard]] __device__ __forceinline__ auto share_of_window(int column, const Position& corner) const {
    constexpr int kRun = W::size(2) < 4 ? W::size(2) : 4, kCount = kShare < kBatch ? kShare : kBatch;
    const auto in_window = [](int index) { return Position::in_box(index, W::size(1), W::size(2)); };
    const auto distance = [](const Position& p) {
      return (p.along[0] * S::Y::kExtent + p.along[1]) * S::X::kExtent + p.along[2];
    };
    const auto step = [&](int i) { return in_window(i / kRun * kRun * kTeam + i % kRun); };
    const Position mine = corner + in_window(threadIdx.x % kTeam * kRun);
    typename Outlet::State state = Reducer::none();
#pragma unroll(kIsCut ? 1 : 2)
    for (int done = 0; done < kShare; done += kCount) {
      const Position first = mine + in_window(done * kTeam);
      const float* const staged = shared_.staging + column * S::kPitch + distance(first);
      const auto is_inside = [&](int i) {
        bool all = true;
#pragma unroll
        for (int a = 0; a < 3; ++a) all &= !W::is_whole(a) || step(i).along[a] < extent_[a] - first.along[a];
        return all;
      };
      if (kIsCut && !is_inside(0)) continue;
      float values[kCount];
#pragma unroll
      for (int i = 0; i < kCount; i += kRun)
        *reinterpret_cast<Vector<float, kRun>*>(values + i) =
            *reinterpret_cast<const Vector<float, kRun>*>(staged + distance(step(i)));
      apply<Before, true>(args_.before, Stored::kReads, values, [&](int i) {
        return Spot{column, first + step(i)};
      });
      const auto batch =
          kIsCut ? Reducer::of(values, is_inside) : Reducer::of(values, epilogue::reducers::All{});
      state = kCount == kShare ? batch : Reducer::merge(state, batch);
    }
    return state;
  }

  const BoxArguments& args_;
  Shared<S>& shared_;
  const Tile& tile_;
  int origin_[3];  // in the result
  int extent_[3];  // how much of the box, or more, lies inside the result
};

}  // namespace fusebench::cuda::sm90::boxed
