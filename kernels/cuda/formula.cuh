// Formulas and the ends of reductions, with their structure in their type.
#pragma once

#include "kernels/cuda/formula_arguments.h"
#include "kernels/cuda/tails.cuh"

namespace fusebench::cuda {

template <epilogue::Dtype kType>
using ElementOf = std::conditional_t<
    kType == epilogue::Dtype::Float32, float,
    std::conditional_t<kType == epilogue::Dtype::Float16, __half,
                       std::conditional_t<kType == epilogue::Dtype::BFloat16, __nv_bfloat16, bool>>>;

template <class Element, int kCount>
struct alignas(kCount * sizeof(Element)) Vector {
  Element values[kCount];
};

// No formula reads what its kernel writes, so the compiler may move these loads past stores.
template <class Element>
__device__ __forceinline__ float read_only(const Element* place) {
  using Bits = std::conditional_t<sizeof(Element) == 4, float,
                                  std::conditional_t<sizeof(Element) == 2, uint16_t, unsigned char>>;
  const Bits bits = __ldg(reinterpret_cast<const Bits*>(place));
  return static_cast<float>(*reinterpret_cast<const Element*>(&bits));
}

// Bit d of the mask says that the tensor has a stride in dimension d.
template <int kDtype, int kMask, int kValue = 0>
struct Tensor {
  using Element = ElementOf<epilogue::Dtype{kDtype}>;
  static constexpr int kVaries = kMask, kFrom = kValue;

  // Only the first dimension may take it past 2^31 elements.
  template <class Index = int, int kDimensions>
  static __device__ __forceinline__ Element* at(const StridedTensor& tensor,
                                                const int (&place)[kDimensions]) {
    int offset = 0;
#pragma unroll
    for (int d = 1; d < kDimensions; ++d) offset += (kMask >> d & 1) != 0 ? place[d] * tensor.strides[d] : 0;
    const Index first = (kMask & 1) != 0 ? Index{place[0]} * tensor.strides[0] : 0;
    return static_cast<Element*>(tensor.data) + (first + offset);
  }
};

template <int kGivenCount, class Reads, class Steps, class Writes>
struct Formula;

template <int kGivenCount, class... Reads, class... Steps, class... Writes>
struct Formula<kGivenCount, List<Reads...>, List<Steps...>, List<Writes...>> {
  static constexpr int kGiven = kGivenCount, kReads = sizeof...(Reads);
  static constexpr bool kExists = sizeof...(Writes) > 0;
  static constexpr int kResult = (0 + ... + Writes::kFrom);  // where there is one
  using Values = float[kGiven + kReads + sizeof...(Steps) + 1];

  template <class Visitor>
  static __device__ __forceinline__ void for_each_read([[maybe_unused]] const Visitor& visit) {
    [[maybe_unused]] int index = 0;
    (visit(Reads{}, index++), ...);
  }

  template <class Visitor>
  static __device__ __forceinline__ void for_each_write([[maybe_unused]] const Visitor& visit) {
    [[maybe_unused]] int index = 0;
    (visit(Writes{}, index++), ...);
  }

  // The inputs must be there.
  static __device__ __forceinline__ void evaluate([[maybe_unused]] const FormulaOperands& args,
                                                  [[maybe_unused]] Values& values) {
    [[maybe_unused]] int step = 0;
    ((values[kGiven + kReads + step] = Steps::run(values, args.constants[step]), ++step), ...);
  }
};

// `States` is a Tensor, or void if the reduction ends here.
template <class ReducerType, class States, class After>
struct Outlet {
  using Reducer = ReducerType;
  using State = typename Reducer::State;
  static constexpr bool kExists = !std::is_same_v<Reducer, epilogue::reducers::None>;

  // Only the first `count` are there.
  template <int kCount>
  static __device__ __forceinline__ State with(State state, const float (&values)[kCount], int count) {
    if (count >= kCount) return Reducer::merge(state, Reducer::of(values, epilogue::reducers::All{}));
    return Reducer::merge(state, Reducer::of(values, [&](int i) { return i < count; }));
  }

  // Of the lane that differs from this one in that bit.
  static __device__ __forceinline__ State of_other_lane(State state, int bit) {
    auto* const words = reinterpret_cast<float*>(&state);
#pragma unroll
    for (int i = 0; i < (sizeof(State) < 16 ? sizeof(State) / sizeof(float) : 3); ++i)
      words[i] = __shfl_xor_sync(~0U, words[i], bit);
    return state;
  }

  // With the lanes that differ from this one in the bits from kFirst up to below kEnd. All get the same.
  template <int kFirst, int kEnd>
  static __device__ __forceinline__ State across_lanes(State state) {
#pragma unroll
    for (int bit = kFirst; bit < kEnd; bit *= 2) {
      const State other = of_other_lane(state, bit);
      const bool is_upper = (threadIdx.x & bit) != 0;
      state = Reducer::merge(is_upper ? other : state, is_upper ? state : other);
    }
    return state;
  }

  template <int kDimensions>
  static __device__ __forceinline__ void emit(const OutletArguments& args, State state,
                                              const int (&place)[kDimensions]) {
    if constexpr (!std::is_same_v<States, void>) {
      const auto offset = States::at(args.states, place) - static_cast<float*>(args.states.data);
      static_cast<State*>(args.states.data)[offset] = state;
    } else if constexpr (After::kExists) {
      epilogue::ReducerResults results = {};
      Reducer::finish(state, args.epsilon, results);
      typename After::Values values = {results[0], results[1], results[2]};
      After::for_each_read([&]<class T>(T, int i) {
        values[After::kGiven + i] = read_only(T::at(args.after.reads[i], place));
      });
      After::evaluate(args.after, values);
      After::for_each_write([&]<class T>(T, int i) {
        *T::at(args.after.writes[i], place) = static_cast<typename T::Element>(values[T::kFrom]);
      });
    }
  }
};

}  // namespace fusebench::cuda
