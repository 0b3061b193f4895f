// The three ways in which a kernel runs a tail. An engine takes one as a template argument, and calls
//
//   Tail::apply(arguments, values, parameter_of, place_of)
//
// InterpretedChain is compiled ahead. The others have the tail's structure in their type, and are compiled by
// specialise.h. Constants and sizes stay arguments.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "kernels/cuda/coarse_stages.cuh"
#include "kernels/cuda/tail_arguments.h"

namespace fusebench::cuda {

struct InterpretedChain {
  template <class Arguments, int N, class Parameter, class PlaceOf>
  static __device__ __forceinline__ void apply(const Arguments& args, float (&values)[N],
                                               const Parameter& parameter, const PlaceOf&) {
    epilogue::apply(args.chain, values, parameter);
  }
};

template <class... Stages>
struct FixedChain {
  template <class Arguments, int N, class Parameter, class PlaceOf>
  static __device__ __forceinline__ void apply(const Arguments& args, float (&values)[N],
                                               const Parameter& parameter, const PlaceOf&) {
#pragma unroll
    for (int i = 0; i < N; ++i) {
      const epilogue::Step<float>* step = args.chain.steps;
      ((values[i] = Stages::value(values[i], epilogue::operands<Stages>(*step++, parameter, i))), ...);
    }
  }
};

template <class T>
__device__ __forceinline__ T load(const void* data, epilogue::Dtype dtype, int64_t index) {
  using epilogue::Dtype;
  if (dtype == Dtype::Float32) return static_cast<const float*>(data)[index];
  if (dtype == Dtype::Float64) return static_cast<T>(static_cast<const double*>(data)[index]);
  if (dtype == Dtype::Float16) return static_cast<float>(static_cast<const __half*>(data)[index]);
  if (dtype == Dtype::BFloat16) return static_cast<float>(static_cast<const __nv_bfloat16*>(data)[index]);
  return static_cast<const bool*>(data)[index] ? 1 : 0;
}

template <class T>
__device__ __forceinline__ void store(void* data, epilogue::Dtype dtype, int64_t index, T value) {
  using epilogue::Dtype;
  if (dtype == Dtype::Float32) static_cast<float*>(data)[index] = static_cast<float>(value);
  if (dtype == Dtype::Float64) static_cast<double*>(data)[index] = value;
  if (dtype == Dtype::Float16) static_cast<__half*>(data)[index] = static_cast<float>(value);
  if (dtype == Dtype::BFloat16) static_cast<__nv_bfloat16*>(data)[index] = static_cast<float>(value);
  if (dtype == Dtype::Bool) static_cast<bool*>(data)[index] = value != T(0);
}

// The numbers in these types are those of the enumerators and of the tail's values.
template <int kDtype, int kAccess>
struct Read {
  template <class T>
  static __device__ __forceinline__ T run(const epilogue::TailInput& input, const epilogue::Place& place) {
    return load<T>(input.data, epilogue::Dtype{kDtype}, input.index(epilogue::Access{kAccess}, place));
  }
};

// One of eight neighbouring channels that a thread holds, the first of which is a multiple of eight.
struct PlaceInVector : epilogue::Place {
  int index;
};

// Of floating values that start on 16 bytes and lie as the result's do, or one for each channel. Each value
// asks for all the words around it, and the compiler makes one load of those.
template <int kDtype, int kAccess>
struct VectorRead {
  template <class T>
  static __device__ __forceinline__ T run(const epilogue::TailInput& input, const PlaceInVector& place) {
    constexpr int kBytes = epilogue::Dtype{kDtype} == epilogue::Dtype::Float32 ? 4 : 2;
    const int index = place.index % (16 / kBytes);
    const int64_t own = epilogue::Access{kAccess} == epilogue::Access::Dense ? place.offset : place.channel;
    const char* start = static_cast<const char*>(input.data) + (own - index) * kBytes;
    uint32_t words[4];
    asm("ld.global.nc.v4.b32 {%0, %1, %2, %3}, [%4];"
        : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
        : "l"(start));
    const uint32_t word = words[index * kBytes / 4];
    const auto half = static_cast<uint16_t>(word >> index % 2 * 16);
    return load<T>(kBytes == 4 ? static_cast<const void*>(&word) : &half, epilogue::Dtype{kDtype}, 0);
  }
};

template <class Stage, int kPart, int kX, int kP, int kGradient>
struct Do {
  template <class T>
  static __device__ __forceinline__ T run(const T* values, const T (&constants)[2]) {
    return epilogue::evaluate<Stage, static_cast<epilogue::Part>(kPart), T>(
        values[kX], {constants[0], constants[1], values[kP]}, values[kGradient]);
  }
};

template <int kDtype, int kValue>
struct Write {
  static constexpr epilogue::Dtype kType{kDtype};
  static constexpr int kFrom = kValue;
};

template <class...>
struct List;

template <class Reads, class Steps, class Writes>
struct FixedTail;

template <class... Reads, class... Steps, class... Writes>
struct FixedTail<List<Reads...>, List<Steps...>, List<Writes...>> {
  static constexpr int kOutputs = sizeof...(Writes);

  // In an engine, the first value is the layer's result and is not read.
  template <int kGiven, class T, class Operands, class Place>
  static __device__ __forceinline__ void evaluate(const Operands& operands, const Place& place, T given,
                                                  T (&results)[kOutputs]) {
    T values[kGiven + sizeof...(Reads) + sizeof...(Steps)] = {given};
    int input = kGiven;
    ((values[input] = Reads::template run<T>(operands.inputs[input], place), ++input), ...);
    [[maybe_unused]] int step = 0;
    ((values[input + step] = Steps::run(values, operands.constants[step]), ++step), ...);
    int output = 0;
    ((results[output++] = values[Writes::kFrom]), ...);
  }

  template <class Arguments, int N, class Parameter, class PlaceOf>
  static __device__ __forceinline__ void apply(const Arguments& args, float (&values)[N], const Parameter&,
                                               const PlaceOf& place_of) {
#pragma unroll
    for (int i = 0; i < N; ++i) {
      float result[1];
      evaluate<1>(args.tail, place_of(i), values[i], result);
      values[i] = result[0];
    }
  }

  template <class T>
  static __device__ __forceinline__ void write(const epilogue::TailOutput* outputs, int64_t offset,
                                               const T (&results)[kOutputs]) {
    int output = 0;
    ((store(outputs[output].data, Writes::kType, offset, results[output]), ++output), ...);
  }
};

}  // namespace fusebench::cuda
