#include "kernels/plan/sweeps.h"

#include <algorithm>
#include <map>

namespace fusebench::plan {
namespace {

using epilogue::Dtype;
using epilogue::kReducerResults;
using epilogue::Ref;

// A value that is not computed yet: a formula with one output and no writes.
struct Lazy {
  Sizes sizes;
  Formula formula;
};

Lazy lazy_of(const Sizes& sizes, const Access& access) {
  Lazy lazy{sizes};
  lazy.formula.expression.outputs = {lazy.formula.read(access)};
  return lazy;
}

// Then it can be written in any order of its dimensions.
bool is_computable(const Lazy& lazy) {
  std::vector<Factors> all;
  for (const Access& access : lazy.formula.reads) all.push_back(access.factors);
  const std::optional<Sizes> sizes = common_sizes(all, lazy.sizes);
  return lazy.formula.fits_a_kernel() && sizes && sizes->size() < cuda::kMostDimensions;
}

// Whether a block has whole rows, and the caches still hold them when it has reduced them.
bool keeps_its_rows(const cuda::SweepLaunch& launch) {
  constexpr int64_t kMostValuesOfABlock = 1 << 15;
  return launch.geometry.parts.value == 1 && int64_t{launch.geometry.length} * launch.tiling.vector *
                                                     (cuda::kSweepThreads / launch.tiling.team) <=
                                                 kMostValuesOfABlock;
}

class SweepBuilder {
 public:
  SweepBuilder(const Cluster& cluster, const std::vector<TensorLayout>& tensors, Access layer,
               const SweepTarget& target, bool for_sinks)
      : cluster_(cluster),
        tensors_(tensors),
        layer_(std::move(layer)),
        target_(target),
        for_sinks_(for_sinks) {
    buffers_ = {static_cast<int>(tensors.size()), layer_.buffer, std::vector<int64_t>(layer_.buffer + 1)};
  }

  Sweeps run() {
    for (const Primitive& primitive : cluster_.primitives) values_.push_back(evaluate(primitive));
    int buffer = buffers_.first_output;
    for (const ClusterOutput& output : cluster_.outputs) {
      const Lazy& value = values_[output.primitive];
      write(value, {buffer++, output.dtype, factors_of(value.sizes, output.strides)});
    }
    for (const auto& [index, first] : first_results_) keep_results(sweeps_[index], first);
    return {buffers_, sweeps_};
  }

 private:
  Lazy evaluate(const Primitive& it) {
    switch (it.kind) {
      case Primitive::Kind::Tensor:
        return lazy_of(it.sizes, access_to(it.x, tensors_.at(it.x), it.sizes));
      case Primitive::Kind::Layer:
        return lazy_of(it.sizes, layer_);
      case Primitive::Kind::Round:
        return stored(values_[it.x], it.dtype);
      case Primitive::Kind::Reduce:
        return reduce(it);
      case Primitive::Kind::Result: {
        Lazy result = values_[it.x];
        result.formula.reads[0].buffer += it.p;
        return result;
      }
      default:
        if (const auto value = derive(it); value && is_computable(*value)) return *value;
        values_[it.x] = stored(values_[it.x]);
        if (it.kind == Primitive::Kind::Stage && it.p != it.x) values_[it.p] = stored(values_[it.p]);
        return derive(it).value();
    }
  }

  [[nodiscard]] std::optional<Lazy> derive(const Primitive& it) const {
    const Lazy& x = values_[it.x];
    Lazy result{it.sizes, x.formula};
    Formula& formula = result.formula;
    if (it.kind == Primitive::Kind::Stage) {
      const Ref p = formula.absorb(values_[it.p].formula)[0];
      formula.expression.outputs = {
          formula.add({.op = it.op, .x = formula.expression.outputs[0], .p = p, .a = it.a, .b = it.b})};
    } else if (it.kind == Primitive::Kind::Repeat) {
      for (Access& access : formula.reads) {
        const std::optional<Factors> factors = repeated(access.factors, x.sizes, it.sizes);
        if (!factors) return {};
        access.factors = *factors;
      }
    }
    return result;
  }

  Lazy stored(const Lazy& value, Dtype dtype = Dtype::Float32) {
    const int64_t count = count_of(value.sizes);
    const Access access{buffers_.add(count * bytes_of(dtype)), dtype, contiguous(count)};
    write(value, access);
    return lazy_of(value.sizes, access);
  }

  // Returns the first result, whose buffer the others' follow. They lie in the order of what is reduced.
  Lazy reduce(const Primitive& it) {
    Sweep sweep{values_[it.x].sizes, it.window, it.reducer, it.a, values_[it.x].formula};
    Access result{.buffer = static_cast<int>(buffers_.bytes.size()), .dtype = Dtype::Float32};
    for (int i = 0; i < kReducerResults; ++i) buffers_.add(4 * count_of(it.sizes));
    const auto lay_out = [&] {
      Sizes ranks;
      for (const Factors& part :
           cut(main_read(sweep.before).factors, sweep.sizes).value_or(std::vector<Factors>(it.sizes.size())))
        ranks.push_back(part.empty() ? 0 : part.back().stride);
      result.factors = dense_by(it.sizes, ranks);
    };
    lay_out();
    if (!tile_with_results(sweep, result)) sweep.before = stored(values_[it.x]).formula, lay_out();
    first_results_[sweeps_.size()] = result;
    for (int i = 0; i < kReducerResults; ++i) makers_[result.buffer + i] = sweeps_.size();
    sweeps_.push_back(sweep);
    return lazy_of(it.sizes, result);
  }

  // With room for keep_results().
  [[nodiscard]] std::optional<cuda::SweepLaunch> tile_with_results(Sweep sweep, const Access& result) const {
    if (sweep.reduces()) sweep.after.writes.insert(sweep.after.writes.end(), kReducerResults, result);
    return sweep.after.fits_a_kernel() && sweep.again.fits_a_kernel() ? tile_sweep(sweep, target_)
                                                                      : std::nullopt;
  }

  void write(const Lazy& value, const Access& destination) {
    for (size_t index = sweeps_.size(); index-- > 0;) {
      if (join(index, value, destination)) {
        makers_[destination.buffer] = index;
        return;
      }
      const auto is_made_here = [&](const Access& read) { return is_made_by(index, read); };
      if (std::ranges::any_of(value.formula.reads, is_made_here)) break;
    }
    makers_[destination.buffer] = sweeps_.size();
    Formula& pass = sweeps_.emplace_back(Sweep{.sizes = value.sizes}).again;
    pass.expression.outputs = pass.absorb(value.formula);
    pass.writes = {destination};
  }

  [[nodiscard]] bool is_made_by(size_t index, const Access& read) const {
    return makers_.contains(read.buffer) && makers_.at(read.buffer) == index;
  }

  // Has an earlier sweep write the value too, if that saves reading something.
  bool join(size_t index, const Lazy& value, const Access& destination) {
    Sweep sweep = sweeps_[index];
    const Sizes kept = sweep.kept_sizes();
    const bool is_kept = sweep.reduces() && count_of(value.sizes) == count_of(kept);
    const bool is_whole = count_of(kept) * count_of(sweep.window) == count_of(sweep.sizes);
    if (!is_kept && !(is_whole && count_of(value.sizes) == count_of(sweep.sizes))) return false;
    const auto reads_layer = [&](const Formula& formula) { return formula.reads_buffer(layer_.buffer); };
    if (for_sinks_ &&
        (reads_layer(value.formula) || (!is_kept && (reads_layer(sweep.before) || reads_layer(sweep.again)))))
      return false;

    const Access result = sweep.reduces() ? first_results_.at(index) : Access{.buffer = -kReducerResults};
    const auto in_place =
        is_kept || !sweep.reduces() ? result.factors : repeated(result.factors, kept, sweep.sizes);
    bool saves = false, must_wait = false;
    Formula& formula = is_kept ? sweep.after : sweep.again;
    const auto substitute = [&](const Access& read) -> std::optional<Ref> {
      const int which = read.buffer - result.buffer;
      const bool is_result = which >= 0 && which < kReducerResults && read.factors == in_place;
      saves = saves || is_result ||
              std::ranges::count(sweep.before.reads, read) + std::ranges::count(formula.reads, read) > 0;
      must_wait = must_wait || (!is_result && is_made_by(index, read));
      return is_result ? std::optional(epilogue::input_ref(which)) : std::nullopt;
    };
    const Ref output = formula.absorb(value.formula, substitute)[0];
    formula.expression.outputs.push_back(output);
    formula.writes.push_back(destination);
    if (!saves || must_wait) return false;
    const auto launch = tile_with_results(sweep, result);
    if (!launch || (sweep.reduces() && sweep.again.exists() && !keeps_its_rows(*launch))) return false;
    sweeps_[index] = sweep;
    return true;
  }

  // Those that a later sweep reads.
  void keep_results(Sweep& sweep, Access result) {
    for (int i = 0; i < kReducerResults; ++i, ++result.buffer) {
      const auto reads_it = [&](const Sweep& other) {
        return other.before.reads_buffer(result.buffer) || other.after.reads_buffer(result.buffer) ||
               other.again.reads_buffer(result.buffer);
      };
      if (std::ranges::none_of(sweeps_, reads_it)) continue;
      sweep.after.expression.outputs.push_back(epilogue::input_ref(i));
      sweep.after.writes.push_back(result);
    }
  }

  const Cluster& cluster_;
  const std::vector<TensorLayout>& tensors_;
  Access layer_;
  const SweepTarget& target_;
  bool for_sinks_;
  Buffers buffers_;
  std::vector<Lazy> values_;
  std::vector<Sweep> sweeps_;
  std::map<int, size_t> makers_;  // the sweep that writes a buffer
  std::map<size_t, Access> first_results_;
};

}  // namespace

Sweeps sweeps_of(const Cluster& cluster, const std::vector<TensorLayout>& tensors, const Access& layer,
                 const SweepTarget& target, bool for_sinks) {
  return SweepBuilder(cluster, tensors, layer, target, for_sinks).run();
}

}  // namespace fusebench::plan
