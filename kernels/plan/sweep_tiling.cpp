#include "kernels/plan/sweep_tiling.h"

#include <algorithm>
#include <bit>

namespace fusebench::plan {
namespace {

using cuda::kSweepThreads;
using epilogue::ceil_div;

struct Dimension {
  int64_t size;
  bool is_loop;
  Sizes strides;  // of each tensor
};

int64_t power_of_two_from(int64_t count) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(count)));
}

class Tiler {
 public:
  Tiler(const Sweep& sweep, const SweepTarget& target, const PartStates* states)
      : sweep_(sweep), target_(target), states_(states) {}

  std::optional<cuda::SweepLaunch> run() {
    if (!find_dimensions()) return {};
    order_dimensions();
    if (dimensions_.size() > cuda::kMostDimensions) return {};
    choose_vector();
    int64_t rows = 1, length = 1;
    for (size_t d = 0; d < dimensions_.size(); ++d) {
      launch_.geometry.sizes[d] = cuda::Divisor(static_cast<int>(dimensions_[d].size));
      (dimensions_[d].is_loop ? length : rows) *= dimensions_[d].size;
      ++(dimensions_[d].is_loop ? tiling().loop_dimensions : tiling().row_dimensions);
    }
    choose_team(rows, length);
    choose_parts(rows, length);
    bind();
    return launch_;
  }

 private:
  cuda::SweepTiling& tiling() { return launch_.tiling; }

  // In the order in which bind() takes them.
  bool find_dimensions() {
    const Sizes kept = sweep_.kept_sizes();
    Sizes used = kept;
    for (size_t d = 0; d < sweep_.window.size(); ++d) used[d] *= sweep_.window[d];
    std::vector<Factors> all;
    bool fits = true;
    const auto add = [&](const std::vector<Access>& accesses, bool is_kept) {
      for (const Access& access : accesses) {
        const auto factors =
            is_kept ? repeated(access.factors, kept, used) : cropped(access.factors, sweep_.sizes, used);
        fits = fits && factors;
        all.push_back(factors.value_or(Factors{}));
        tensors_.push_back(access);
      }
    };
    add(sweep_.before.reads, false), add(sweep_.again.reads, false);
    main_ = sweep_.reduces() ? &main_read(sweep_.before) - sweep_.before.reads.data() : std::ssize(all);
    add(sweep_.again.writes, false);
    if (states_ != nullptr) {
      add({states_->first}, true);
    } else {
      add(sweep_.after.reads, true), add(sweep_.after.writes, true);
    }
    all.push_back(repeated(contiguous(count_of(kept)), kept, used).value());
    const std::optional<Sizes> sizes = fits ? common_sizes(all, {count_of(used)}) : std::nullopt;
    if (!sizes) return false;
    for (const int64_t size : *sizes) dimensions_.push_back({.size = size});
    for (const Factors& factors : all) {
      const Sizes strides = strides_of(factors, *sizes).value();
      for (size_t d = 0; d < strides.size(); ++d) dimensions_[d].strides.push_back(strides[d]);
    }
    for (Dimension& dimension : dimensions_)
      dimension.is_loop = dimension.strides.back() == 0, dimension.strides.pop_back();
    return true;
  }

  // As they lie in the main tensor, with the loops last, and joined where every tensor allows.
  void order_dimensions() {
    std::ranges::stable_sort(dimensions_, {}, [&](const Dimension& dimension) {
      const int64_t stride = dimension.strides[main_];
      return std::tuple(dimension.is_loop, stride != 0, -stride);
    });
    for (size_t d = dimensions_.size(); d-- > 1;) {
      const Dimension& outer = dimensions_[d - 1];
      Dimension& inner = dimensions_[d];
      if (outer.is_loop == inner.is_loop &&
          std::ranges::equal(outer.strides, inner.strides,
                             [&](int64_t far, int64_t near) { return far == near * inner.size; })) {
        inner.size *= outer.size;
        dimensions_.erase(dimensions_.begin() + static_cast<int64_t>(d) - 1);
      }
    }
    // A plain pass takes rows that are long enough to repay finding their start.
    constexpr int64_t kLeastPlainRow = 512;
    int64_t length = 1;
    for (size_t d = dimensions_.size(); !sweep_.reduces() && length < kLeastPlainRow && d-- > 0;)
      dimensions_[d].is_loop = true, length *= dimensions_[d].size;
    if (dimensions_.empty() || !dimensions_.back().is_loop)
      dimensions_.push_back({1, true, Sizes(tensors_.size())});
  }

  [[nodiscard]] bool takes_vectors(size_t tensor, int vector) const {
    const int64_t stride = dimensions_.back().strides[tensor];
    const auto buffer = static_cast<size_t>(tensors_[tensor].buffer);
    const bool is_aligned = buffer >= target_.is_unaligned.size() || !target_.is_unaligned[buffer];
    return stride == 0 ||
           (stride == 1 && is_aligned &&
            std::all_of(dimensions_.begin(), dimensions_.end() - 1,
                        [&](const Dimension& outer) { return outer.strides[tensor] % vector == 0; }));
  }

  void choose_vector() {
    Dimension& inner = dimensions_.back();
    int vector = sweep_.reads_states || inner.strides[main_] != 1 ? 1 : 8;
    for (size_t i = 0; i < tensors_.size(); ++i) {
      if (inner.strides[i] != 0) vector = std::min(vector, 16 / bytes_of(tensors_[i].dtype));
      while (vector > 1 && (inner.size % vector != 0 || !takes_vectors(i, vector))) vector /= 2;
    }
    const bool has_nearer_rows =
        std::any_of(dimensions_.begin(), dimensions_.end() - 1, [&](const Dimension& outer) {
          return outer.strides[main_] > 0 && outer.strides[main_] < inner.strides[main_];
        });
    constexpr int64_t kLeastInnerRun = 8;
    tiling().team_is_inner = !sweep_.reduces() || dimensions_.front().is_loop ||
                             (!has_nearer_rows && inner.size >= kLeastInnerRun);
    tiling().vector = vector;
    inner.size /= vector;
    for (int64_t& stride : inner.strides) stride *= vector;
  }

  void choose_team(int64_t rows, int64_t length) {
    const int vector = tiling().vector;
    // A thread's values in flight, of each tensor.
    const auto full_tensors =
        std::ranges::count_if(dimensions_.back().strides, [](int64_t stride) { return stride != 0; });
    const int batch = sweep_.reads_states ? 4 : (vector > 1 && full_tensors <= 3 ? 16 : 8);
    const int64_t unroll = std::max(1, batch / vector);
    int64_t team = power_of_two_from(ceil_div(length, unroll));
    if (tiling().team_is_inner) {
      constexpr int kSectorBytes = 32;
      const int64_t sector = kSectorBytes / (vector * bytes_of(tensors_[main_].dtype));
      team = std::max(team, std::min(sector, power_of_two_from(length)));
    } else {
      // Only as many as leave a warp whole lines, and as fill the GPU. For a second reading more do, since
      // the caches then have fewer rows to hold.
      constexpr int64_t kThreadsOfAMultiprocessor = 1024;
      const int64_t neighbours = std::min<int64_t>(sweep_.reads_states ? 8 : 32, power_of_two_from(rows));
      const int64_t filling = ceil_div(kThreadsOfAMultiprocessor * target_.multiprocessors, rows);
      team = std::min(
          {team, kSweepThreads / neighbours, sweep_.again.exists() ? team : power_of_two_from(filling)});
    }
    tiling().team = static_cast<int>(std::min<int64_t>(team, kSweepThreads));
    tiling().unroll = static_cast<int>(std::min(unroll, ceil_div(length, tiling().team)));
    tiling().reads_states = sweep_.reads_states;
  }

  void choose_parts(int64_t rows, int64_t length) {
    constexpr int64_t kWantedBlocks = 8;                      // of a multiprocessor
    constexpr int64_t kLeastBatches = 4, kMostBatches = 256;  // of a thread
    const int64_t batch = int64_t{tiling().team} * tiling().unroll;
    const int64_t batches = ceil_div(length, batch);
    const int64_t blocks = ceil_div(rows, kSweepThreads / tiling().team);
    const int64_t filling =
        std::min(kWantedBlocks * target_.multiprocessors / blocks, batches / kLeastBatches);
    // Two parts would not repay a second kernel.
    int64_t parts = std::max(filling > 2 ? filling : 1, ceil_div(batches, kMostBatches));
    if (!sweep_.reduces()) parts = batches;
    if (states_ != nullptr) parts = states_->parts;
    launch_.geometry.rows = static_cast<int>(rows);
    launch_.geometry.length = static_cast<int>(length);
    launch_.geometry.parts = cuda::Divisor(static_cast<int>(parts));
    launch_.geometry.part_length = static_cast<int>(parts == 1 ? length : ceil_div(batches, parts) * batch);
  }

  void bind() {
    size_t next = 0;
    const auto take = [&](size_t count) {
      std::vector<cuda::BoundTensor> bound;
      for (; bound.size() < count; ++next) {
        bound.push_back({tensors_[next].buffer, tensors_[next].dtype});
        for (size_t d = 0; d < dimensions_.size(); ++d)
          bound.back().strides.at(d) = static_cast<int>(dimensions_[d].strides[next]);
      }
      return bound;
    };
    const auto formula = [&](const Formula& it) -> cuda::BoundFormula {
      return {it.expression, take(it.reads.size()), take(it.writes.size())};
    };
    launch_.before = formula(sweep_.before);
    launch_.again = formula(sweep_.again);
    launch_.outlet = {.reducer = sweep_.reducer, .epsilon = sweep_.epsilon};
    if (states_ == nullptr) {
      launch_.outlet.after = formula(sweep_.after);
    } else {
      launch_.outlet.states.emplace(take(1)[0]).strides.at(tiling().row_dimensions) =
          static_cast<int>(states_->part_stride);
    }
  }

  const Sweep& sweep_;
  const SweepTarget& target_;
  const PartStates* states_;
  std::vector<Access> tensors_;
  size_t main_ = 0;
  std::vector<Dimension> dimensions_;
  cuda::SweepLaunch launch_{};
};

}  // namespace

std::optional<cuda::SweepLaunch> tile_sweep(const Sweep& sweep, const SweepTarget& target,
                                            const PartStates* states) {
  return Tiler(sweep, target, states).run();
}

Sweep finishing(const Sweep& whole, const Access& states, const Sizes& sizes, const Sizes& window) {
  return {.sizes = sizes,
          .window = window,
          .reducer = whole.reducer,
          .epsilon = whole.epsilon,
          .before = {.expression = {.inputs = 1, .outputs = {epilogue::input_ref(0)}}, .reads = {states}},
          .after = whole.after,
          .reads_states = true};
}

const Access& main_read(const Formula& formula) {
  return *std::ranges::max_element(formula.reads, {},
                                   [](const Access& access) { return count_of_distinct(access.factors); });
}

}  // namespace fusebench::plan
