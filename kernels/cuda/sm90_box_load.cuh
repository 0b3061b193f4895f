// How the box engine's operands reach shared memory.
#pragma once

#include "kernels/cuda/sm90_box_state.cuh"

namespace fusebench::cuda::sm90::boxed {

// An item is one slot of one or two planes. A thread has up to 32 values in flight.
template <class S>
class BoxLoader {
  using Bits = std::conditional_t<sizeof(typename S::Element) == 4, uint32_t, uint16_t>;
  static constexpr int kSlotChannels = 16 / sizeof(Bits);
  static constexpr int kItemPlanes = S::kPlanes > 1 ? 8 / kSlotChannels : 1;
  static constexpr int kItemChannels = kItemPlanes * kSlotChannels;
  static constexpr int kItems = S::kSlots * S::kPlanes / kItemPlanes;
  static constexpr int kRounds = (kItems + S::kThreads - 1) / S::kThreads;
  static constexpr int kBatches = (kRounds * kItemChannels + 39) / 40;
  static constexpr int kBatch = (kRounds + kBatches - 1) / kBatches;

 public:
  __device__ BoxLoader(const BoxArguments& args, const Tile& tile)
      : geometry_(args.geometry),
        image_(static_cast<const Bits*>(args.x) + tile.image * geometry_.x_image_stride) {
    S::for_each_side([&]<class Side>(Side, int a) {
      corner_[a] = tile.box[a] * (Side::kCells * Side::kStride) + geometry_.axes[a].lowest_tap;
    });
  }

  __device__ __forceinline__ void run(uint4* planes) const {
#pragma unroll 1
    for (uint32_t first = threadIdx.x; first < kItems; first += kBatch * S::kThreads) {
      Bits values[kBatch][kItemChannels];
#pragma unroll
      for (int i = 0; i < kBatch; ++i) fetch(first + i * S::kThreads, values[i]);
#pragma unroll
      for (int i = 0; i < kBatch * kItemPlanes; ++i) {
        const uint32_t item = first + i / kItemPlanes * S::kThreads;
        const uint4 slot = packed(values[i / kItemPlanes] + i % kItemPlanes * kSlotChannels);
        if (item < kItems)
          planes[item + (group_of(item) * (kItemPlanes - 1) + i % kItemPlanes) * S::kSlots] = slot;
      }
    }
  }

  // Brings the box to L2, a line at a time, for a later run().
  __device__ __forceinline__ void prefetch() const {
    constexpr int kLineValues = 128 / sizeof(Bits);
    constexpr uint32_t kWidth = S::X::kSlots * S::X::kStride,
                       kPieces = (kWidth + kLineValues - 2) / kLineValues + 1;
    constexpr uint32_t kHeight = S::Y::kSlots * S::Y::kStride, kDepth = S::Z::kSlots * S::Z::kStride;
#pragma unroll 1
    for (uint32_t item = threadIdx.x; item < geometry_.in_channels * kDepth * kHeight * kPieces;
         item += S::kThreads) {
      const Position line = Position::in_box(item / kPieces, kDepth, kHeight);
      const int along[3] = {line.along[1], line.along[2],
                            static_cast<int>(min(item % kPieces * kLineValues, kWidth - 1))};
      int offset = line.along[0] * geometry_.x_channel_stride;
#pragma unroll
      for (int a = 0; a < 3; ++a)
        offset += max(0, min(corner_[a] + along[a], geometry_.axes[a].size - 1)) * geometry_.axes[a].x_stride;
      prefetch_line(image_ + offset);
    }
  }

 private:
  static __device__ uint32_t group_of(uint32_t item) {
    return S::kPlanes > kItemPlanes ? item / S::kSlots : 0;
  }

  static __device__ __forceinline__ uint4 packed(const uint32_t* four) {
    const auto rounded = [&](int i) { return rounded_to_tf32(__uint_as_float(four[i])); };
    return {rounded(0), rounded(1), rounded(2), rounded(3)};
  }
  static __device__ __forceinline__ uint4 packed(const uint16_t* eight) {
    const auto pair = [&](int i) { return eight[2 * i] | static_cast<uint32_t>(eight[2 * i + 1]) << 16U; };
    return {pair(0), pair(1), pair(2), pair(3)};
  }

  __device__ __forceinline__ void fetch(uint32_t item, Bits (&values)[kItemChannels]) const {
    const int channel = group_of(item) * kItemChannels;
    uint32_t rest = item - group_of(item) * S::kSlots;
    const auto take = [&](uint32_t count) {
      const uint32_t digit = rest % count;
      rest /= count;
      return digit;
    };
    uint32_t place[3];
    place[2] = take(S::kSegmentSlots);
    place[2] += take(S::X::kCells / S::kSegment) * S::kSegment;
    place[1] = take(S::Y::kSlots);
    place[0] = take(S::Z::kSlots);
    bool exists = item < kItems;
    int offset = channel * geometry_.x_channel_stride;
    S::for_each_side([&]<class Side>(Side, int a) {
      const uint32_t along = corner_[a] + place[a] * Side::kStride + take(Side::kStride);
      exists = exists && along < static_cast<uint32_t>(geometry_.axes[a].size);
      offset += along * geometry_.axes[a].x_stride;
    });
    const int present = exists ? geometry_.in_channels - channel : 0;
    const Bits* first = image_ + offset;
#pragma unroll
    for (int c = 0; c < kItemChannels; ++c)
      values[c] =
          c < present ? load_with_neighbours(first + int64_t{c} * geometry_.x_channel_stride) : Bits{0};
  }

  const BoxGeometry& geometry_;
  const Bits* image_;
  int corner_[3];
};

// Every box takes all the packed weights in order, a stage at a time. If they do not fit, they go round a
// ring, which the first thread fills two stages behind its own.
template <class S>
class Weights {
  static constexpr int kLag = 2;

 public:
  __device__ Weights(const BoxArguments& args, Shared<S>& shared)
      : args_(args), shared_(shared), first_unit_(same_in_all_lanes(shared_address(shared.weights) / 16)) {
    const BoxGeometry& geometry = args.geometry;
    if constexpr (S::kStreams) {
      if (threadIdx.x < kMostBoxStages)
        shared.full[threadIdx.x].init(1), shared.empty[threadIdx.x].init(S::kThreads / kWarp);
      fence_async_proxy();
      __syncthreads();
      for (int stage = kLag; stage < geometry.resident_stages; ++stage) fetch();
    } else {
#pragma unroll 4
      for (int unit = threadIdx.x; unit < geometry.stages * S::kStageUnits; unit += S::kThreads)
        shared.weights[unit] = static_cast<const uint4*>(args.weights)[unit];
    }
  }

  // The ring runs less than a box ahead, so it is enough to know this before the products.
  __device__ void expect_another_box() { ++boxes_to_fetch_; }

  // These two give the low word of a descriptor.
  [[nodiscard]] __device__ uint32_t resident(int slot) const {
    return first_unit_ + slot * S::kStageUnits + (S::kColumns << 16U);
  }
  __device__ __forceinline__ uint32_t next_stage() {
    if constexpr (S::kStreams) shared_.full[reading_.slot].wait(reading_.parity);
    return resident(reading_.slot);
  }

  // After that stage's products are committed.
  __device__ __forceinline__ void advance() {
    if constexpr (S::kStreams) {
      wgmma_wait_for_all_but_last();
      if (previous_slot_ >= 0 && threadIdx.x % kWarp == 0) shared_.empty[previous_slot_].arrive();
      previous_slot_ = reading_.slot;
      fetch();
    }
    reading_.advance(args_.geometry.resident_stages);
  }

 private:
  __device__ __forceinline__ void fetch() {
    if (threadIdx.x == 0 && boxes_to_fetch_ > 0) {
      Barrier& full = shared_.full[filling_.slot];
      shared_.empty[filling_.slot].wait(filling_.parity ^ 1U);
      full.arrive_expecting(16 * S::kStageUnits);
      copy_bytes(shared_.weights + filling_.slot * S::kStageUnits,
                 static_cast<const uint4*>(args_.weights) + stage_to_fetch_ * S::kStageUnits,
                 16 * S::kStageUnits, full);
      filling_.advance(args_.geometry.resident_stages);
      if (++stage_to_fetch_ == args_.geometry.stages) stage_to_fetch_ = 0, --boxes_to_fetch_;
    }
    __syncwarp();
  }

  const BoxArguments& args_;
  Shared<S>& shared_;
  uint32_t first_unit_;
  RingCursor reading_, filling_;
  int previous_slot_ = -1, stage_to_fetch_ = 0, boxes_to_fetch_ = 1;
};

}  // namespace fusebench::cuda::sm90::boxed
