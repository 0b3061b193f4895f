// A sweep over tensors in memory, for any GPU: pooling, a reduction, a norm, a softmax or a plain pass.
//
// The elements form rows, a row being whatever is reduced together. A team of threads takes a row through one
// formula into a reducer. It may then go over the row again, which the caches still hold, with a formula that
// has the results. States are merged in a fixed order. Memory bounds it.
#pragma once

#include "kernels/cuda/formula.cuh"
#include "kernels/cuda/sweep_arguments.h"

namespace fusebench::cuda::sweeping {

template <int kRowDimensions, int kLoopDimensions, int kTeamSize, bool kInner, int kVectorSize, int kUnrolled,
          bool kStates>
struct Structure {
  static constexpr int kOuter = kRowDimensions, kDimensions = kRowDimensions + kLoopDimensions;
  static constexpr int kTeam = kTeamSize, kTeams = kSweepThreads / kTeam;
  static constexpr int kVector = kVectorSize, kUnroll = kUnrolled;
  static constexpr bool kTeamIsInner = kInner, kReadsStates = kStates;
};

// One thread's share of one row.
template <class S>
class Walk {
 public:
  __device__ explicit Walk(const SweepGeometry& geometry) : geometry_(geometry) {
    int block = blockIdx.x;
    part_ = geometry.parts.take_from(block);
    member_ = S::kTeamIsInner ? threadIdx.x % S::kTeam : threadIdx.x / S::kTeams;
    const int row = block * S::kTeams + team();
    exists_ = row < geometry.rows;
    spell_out<0, S::kOuter>(min(row, geometry.rows - 1));
    first_ = part_ * geometry.part_length + member_;
    end_ = min(geometry.length, (part_ + 1) * geometry.part_length);
  }

  template <class Before, class Outlet>
  __device__ __forceinline__ typename Outlet::State reduce(const FormulaArguments& args) {
    using Reducer = typename Outlet::Reducer;
    typename Outlet::State state = Reducer::none();
#pragma unroll 1
    for (int index = first_; index < end_; index += S::kTeam * S::kUnroll) {
      if constexpr (S::kReadsStates) {
        state = with_states<Before, Reducer>(args.reads[0], index, state);
      } else {
        typename Before::Values all[S::kUnroll][S::kVector];
        evaluate<Before>(args, index, all);
        float values[S::kUnroll * S::kVector];
#pragma unroll
        for (int i = 0; i < S::kUnroll * S::kVector; ++i)
          values[i] = all[i / S::kVector][i % S::kVector][Before::kResult];
        const int runs = (end_ - index + S::kTeam - 1) / S::kTeam;
        state = Outlet::with(state, values, runs * S::kVector);
      }
    }
    return across_team<Outlet>(state);
  }

  template <class Outlet>
  __device__ __forceinline__ void emit(const OutletArguments& args, typename Outlet::State state) {
    place_[S::kOuter] = part_;
    if (exists_ && member_ == 0) Outlet::emit(args, state, place_);
  }

  template <class Again>
  __device__ __forceinline__ void write(const FormulaArguments& args,
                                        const epilogue::ReducerResults& results) {
#pragma unroll 1
    for (int index = first_; exists_ && index < end_; index += S::kTeam * S::kUnroll) {
      typename Again::Values all[S::kUnroll][S::kVector];
#pragma unroll
      for (int i = 0; i < S::kUnroll * S::kVector * Again::kGiven; ++i)
        all[i / Again::kGiven / S::kVector][i / Again::kGiven % S::kVector][i % Again::kGiven] =
            results[i % Again::kGiven];
      evaluate<Again>(args, index, all);
#pragma unroll
      for (int u = 0; u < S::kUnroll; ++u) {
        go_to(index, u);
        Again::for_each_write([&]<class T>(T, int i) {
          Vector<typename T::Element, S::kVector> run;
#pragma unroll
          for (int v = 0; v < S::kVector; ++v)
            run.values[v] = static_cast<typename T::Element>(all[u][v][T::kFrom]);
          if (index + u * S::kTeam < end_)
            *reinterpret_cast<decltype(run)*>(T::at(args.writes[i], place_)) = run;
        });
      }
    }
  }

 private:
  [[nodiscard]] __device__ static int team() {
    return S::kTeamIsInner ? threadIdx.x / S::kTeam : threadIdx.x % S::kTeams;
  }

  template <int kFirst, int kEnd>
  __device__ __forceinline__ void spell_out(int index) {
#pragma unroll
    for (int d = kEnd - 1; d > kFirst; --d) place_[d] = geometry_.sizes[d].take_from(index);
    if constexpr (kEnd > kFirst) place_[kFirst] = index;
  }

  // Past the end it stays on the last element, so that no load needs a condition.
  __device__ __forceinline__ void go_to(int index, int run) {
    spell_out<S::kOuter, S::kDimensions>(min(index + run * S::kTeam, end_ - 1));
  }

  // All loads come first, so that they are in flight together.
  template <class F>
  __device__ __forceinline__ void evaluate(const FormulaArguments& args, int index,
                                           typename F::Values (&all)[S::kUnroll][S::kVector]) {
#pragma unroll
    for (int u = 0; u < S::kUnroll; ++u) {
      go_to(index, u);
      F::for_each_read([&]<class T>(T, int i) {
        constexpr int kCount = (T::kVaries >> (S::kDimensions - 1) & 1) != 0 ? S::kVector : 1;
        const auto run =
            *reinterpret_cast<const Vector<typename T::Element, kCount>*>(T::at(args.reads[i], place_));
#pragma unroll
        for (int v = 0; v < S::kVector; ++v)
          all[u][v][F::kGiven + i] = static_cast<float>(run.values[v % kCount]);
      });
    }
#pragma unroll
    for (int i = 0; i < S::kUnroll * S::kVector; ++i) F::evaluate(args, all[i / S::kVector][i % S::kVector]);
  }

  template <class Before, class Reducer, class State>
  __device__ __forceinline__ State with_states(const StridedTensor& tensor, int index, State state) {
    State states[S::kUnroll];
#pragma unroll
    for (int u = 0; u < S::kUnroll; ++u) {
      go_to(index, u);
      Before::for_each_read([&]<class T>(T, int) {
        states[u] =
            static_cast<const State*>(tensor.data)[T::at(tensor, place_) - static_cast<float*>(tensor.data)];
      });
      if (index + u * S::kTeam >= end_) states[u] = Reducer::none();
    }
#pragma unroll
    for (int u = 1; u < S::kUnroll; ++u) states[0] = Reducer::merge(states[0], states[u]);
    return Reducer::merge(state, states[0]);
  }

  template <class Outlet, class State>
  __device__ __forceinline__ State across_team(State state) const {
    constexpr int kLanes = 32;
    constexpr int kFirstBit = S::kTeamIsInner ? 1 : S::kTeams;
    constexpr int kEndBit = kFirstBit * S::kTeam;
    state = Outlet::template across_lanes<kFirstBit, (kEndBit < kLanes ? kEndBit : kLanes)>(state);
    constexpr int kPitch = kFirstBit > kLanes ? kFirstBit : kLanes;
    if constexpr (kEndBit > kPitch) {
      __shared__ State states[kSweepThreads];
      states[threadIdx.x] = state;
      __syncthreads();
      const State* mine = states + (S::kTeamIsInner ? team() * S::kTeam : team());
      state = mine[0];
#pragma unroll
      for (int other = kPitch; other < kEndBit; other += kPitch)
        state = Outlet::Reducer::merge(state, mine[other]);
    }
    return state;
  }

  const SweepGeometry& geometry_;
  int place_[S::kDimensions] = {};
  int part_, member_, first_, end_;
  bool exists_;
};

template <class S, class Before, class Outlet, class Again>
__global__ void __launch_bounds__(kSweepThreads) sweep(const __grid_constant__ SweepArguments args) {
  Walk<S> walk(args.geometry);
  epilogue::ReducerResults results = {};
  if constexpr (Outlet::kExists) {
    const auto state = walk.template reduce<Before, Outlet>(args.before);
    walk.template emit<Outlet>(args.outlet, state);
    Outlet::Reducer::finish(state, args.outlet.epsilon, results);
  }
  if constexpr (Again::kExists) walk.template write<Again>(args.again, results);
}

}  // namespace fusebench::cuda::sweeping
