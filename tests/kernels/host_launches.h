// A schedule's launches on the host, where plain loops follow their dimensions and strides. Every buffer
// holds floats.
#pragma once

#include <map>

#include "tests/kernels/cluster_cases.h"

namespace fusebench::ops {

template <class Visitor>
void visit_reducer(epilogue::Reducer reducer, const Visitor& visit) {
  using namespace epilogue::reducers;
  if (reducer == epilogue::Reducer::Max) return visit(Max{});
  if (reducer == epilogue::Reducer::Min) return visit(Min{});
  if (reducer == epilogue::Reducer::Exponentials) return visit(Exponentials{});
  if (reducer == epilogue::Reducer::Moments) return visit(Moments{});
  visit(Sum{});
}

// The buffers, as a thread at one place sees them.
struct HostThread {
  const Tensors& buffers;
  int dimensions;
  int vector = 1;
  bool has_groups = false;  // as for a matrix sink
  std::array<int, cuda::kMostDimensions> place{};
  int lane = 0;

  template <class T>
  T& element(const cuda::BoundTensor& tensor, bool may_be_vector = true) {
    const at::Tensor& buffer = buffers.at(tensor.buffer);
    int64_t offset = 0;
    for (int d = 0; d < dimensions; ++d) {
      const int group = has_groups ? std::max(1, tensor.strides.at(dimensions + d)) : 1;
      offset += int64_t{place.at(d) / group} * tensor.strides.at(d);
    }
    T* const first = static_cast<T*>(buffer.data_ptr()) + offset;
    const bool is_vector = may_be_vector && tensor.strides.at(dimensions - 1) != 0;
    TORCH_CHECK(!is_vector || reinterpret_cast<uintptr_t>(first) % (vector * sizeof(T)) == 0, "unaligned");
    TORCH_CHECK(offset * sizeof(T) < buffer.nbytes(), "outside buffer ", tensor.buffer);
    return first[is_vector ? lane : 0];
  }

  float evaluate(const cuda::BoundFormula& formula, std::vector<float> values) {
    for (const cuda::BoundTensor& tensor : formula.reads) values.push_back(element<float>(tensor));
    const auto value = [&](epilogue::Ref ref) {
      return values.at(ref < 0 ? -1 - ref : formula.expression.inputs + ref);
    };
    for (const epilogue::Term& term : formula.expression.steps) {
      const epilogue::Operands<float> operands{static_cast<float>(term.a), static_cast<float>(term.b),
                                               value(term.p)};
      visit(term.op, [&]<class Stage>(Stage) { values.push_back(Stage::value(value(term.x), operands)); });
    }
    for (size_t i = 0; i < formula.writes.size(); ++i)
      element<float>(formula.writes[i]) = value(formula.expression.outputs[i]);
    return value(formula.expression.outputs[0]);
  }

  // Merges the states, and does with the result what the outlet says. Returns the reducer's results.
  template <class Reducer>
  std::vector<float> emit(const cuda::BoundOutlet& outlet, std::vector<typename Reducer::State> states) {
    for (size_t step = 1; step < states.size(); step *= 2) {
      for (size_t i = 0; i + step < states.size(); i += 2 * step)
        states[i] = Reducer::merge(states[i], states[i + step]);
    }
    const auto state = states.empty() ? Reducer::none() : states[0];
    if (outlet.states) element<typename Reducer::State>(*outlet.states, false) = state;
    epilogue::ReducerResults results = {};
    Reducer::finish(state, static_cast<float>(outlet.epsilon), results);
    if (outlet.after.exists()) evaluate(outlet.after, {results[0], results[1], results[2]});
    return {results[0], results[1], results[2]};
  }
};

template <class Reducer>
void sweep_on_host(const cuda::SweepLaunch& launch, const Tensors& buffers) {
  const auto& [tiling, geometry, before, again, outlet] = launch;
  HostThread thread{buffers, tiling.row_dimensions + tiling.loop_dimensions, tiling.vector};
  const auto spell_out = [&](int index, int first, int end) {
    for (int d = end - 1; d >= first; --d) thread.place.at(d) = launch.geometry.sizes[d].take_from(index);
  };
  for (int index = 0; index < geometry.rows * geometry.parts.value; ++index) {
    const int part = index % geometry.parts.value;
    const int first = part * geometry.part_length,
              end = std::min(geometry.length, first + geometry.part_length);
    const auto for_each_element = [&](const cuda::BoundFormula& formula, const auto& visit) {
      for (int i = first; formula.exists() && i < end; ++i) {
        spell_out(i, launch.tiling.row_dimensions, thread.dimensions);
        for (thread.lane = 0; thread.lane < thread.vector; ++thread.lane) visit();
      }
    };
    spell_out(index / geometry.parts.value, 0, tiling.row_dimensions);
    std::vector<typename Reducer::State> states;
    for_each_element(before, [&] {
      states.push_back(launch.tiling.reads_states
                           ? thread.element<typename Reducer::State>(launch.before.reads[0])
                           : Reducer::of({thread.evaluate(launch.before, {})}, epilogue::reducers::All{}));
    });
    thread.place.at(tiling.row_dimensions) = part, thread.lane = 0;
    const std::vector<float> results = thread.emit<Reducer>(outlet, states);
    for_each_element(again, [&] { thread.evaluate(launch.again, results); });
  }
}

template <class Reducer>
void sink_on_host(const cuda::MatrixSink& sink, const at::Tensor& sums, const Tensors& buffers) {
  HostThread thread{buffers, cuda::kMatrixDimensions, 1, /*has_groups=*/true};
  std::map<std::array<int, 2>, std::vector<typename Reducer::State>> windows;
  for (int i = 0; i < sink.sizes.row * sink.sizes.column; ++i) {
    thread.place = {i / sink.sizes.column, i % sink.sizes.column};
    float value = sums.const_data_ptr<float>()[i];
    if (sink.stored.exists()) value = thread.evaluate(sink.stored, {value});
    if (!sink.before.exists()) continue;
    windows[{thread.place[0] / sink.window.row, thread.place[1] / sink.window.column}].push_back(
        Reducer::of({thread.evaluate(sink.before, {value})}, epilogue::reducers::All{}));
  }
  for (const auto& [place, states] : windows) {
    thread.place = {place[0], place[1]};
    if (place[0] < sink.partials.row && place[1] < sink.partials.column)
      thread.emit<Reducer>(sink.outlet, states);
  }
}

// For a cluster with no layer, or with a linear one that has a bias and feeds sinks.
inline Tensors run_on_host(const PlannedCluster& planned, const plan::Schedule& schedule) {
  Tensors outputs;
  for (const plan::ClusterOutput& output : planned.cluster.outputs)
    outputs.push_back(
        at::empty_strided(planned.cluster.primitives[output.primitive].sizes, output.strides).fill_(NAN));
  Tensors buffers = planned.inputs;
  buffers.insert(buffers.end(), outputs.begin(), outputs.end());
  while (buffers.size() < schedule.buffers.bytes.size())
    buffers.push_back(at::full({schedule.buffers.bytes[buffers.size()] / 4}, NAN));
  for (const plan::Launch& launch : schedule.launches) {
    if (const auto* gemm = std::get_if<plan::GemmLaunch>(&launch.what)) {
      const at::Tensor sums = at::linear(buffers[0], buffers[1], buffers[2]);
      visit_reducer(gemm->sink.outlet.reducer,
                    [&]<class R>(R) { sink_on_host<R>(gemm->sink, sums, buffers); });
    } else {
      const auto& sweep = std::get<cuda::SweepLaunch>(launch.what);
      visit_reducer(sweep.outlet.reducer, [&]<class R>(R) { sweep_on_host<R>(sweep, buffers); });
    }
  }
  return outputs;
}

}  // namespace fusebench::ops
