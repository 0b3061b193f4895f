#include "kernels/plan/matrix_sinks.h"

#include <numeric>

namespace fusebench::plan {
namespace {

using cuda::kMatrixDimensions;

constexpr double kPlacingInstructions = 6;  // for each value, to find its place and its operands

cuda::Spot spot_of(const Sizes& sizes) { return {static_cast<int>(sizes[0]), static_cast<int>(sizes[1])}; }

// With kMayGroup, neighbouring rows or columns may share a value.
template <bool kMayGroup>
std::optional<cuda::BoundTensor> bound_matrix(const Access& access, const Sizes& sizes) {
  const auto parts = cut(access.factors, sizes);
  if (!parts) return {};
  cuda::BoundTensor tensor{access.buffer, access.dtype};
  for (size_t d = 0; d < kMatrixDimensions; ++d) {
    const Factors& part = (*parts)[d];
    const bool is_grouped = kMayGroup && part.size() == 2 && part[1].stride == 0;
    if (part.size() > 1 && !is_grouped) return {};
    if (!part.empty()) tensor.strides.at(d) = static_cast<int>(part[0].stride);
    if (is_grouped) tensor.strides.at(kMatrixDimensions + d) = static_cast<int>(part[1].size);
  }
  return tensor;
}

std::optional<Sizes> window_of(const Sweep& sweep, const Sizes& sizes) {
  // Pooling may leave the last columns out.
  const bool is_along_rows =
      !sweep.sizes.empty() && sweep.sizes.back() == sizes[1] && count_of(sweep.window) == sweep.window.back();
  return is_along_rows ? Sizes{1, sweep.window.back()} : window_in(sweep, sizes);
}

// Gives the sink as much of each window as a piece holds.
Partials share_windows(cuda::Spot piece, const Sizes& sizes, const Sizes& window, cuda::MatrixSink& sink) {
  Partials rest{sizes, window};
  Sizes taken{piece.row, piece.column};
  for (size_t d = 0; d < kMatrixDimensions; ++d) {
    const bool is_whole = window[d] == sizes[d] && sizes[d] > 1;
    if (!is_whole) taken[d] = std::gcd(window[d], taken[d]);
    rest.window[d] = epilogue::ceil_div(window[d], taken[d]);
    rest.sizes[d] = sizes[d] / window[d] * rest.window[d];
  }
  sink.window = spot_of(taken);
  sink.partials = spot_of(rest.sizes);
  return rest;
}

}  // namespace

std::optional<Planned<cuda::MatrixSink>> plan_sink(cuda::Spot piece, const LayerTail& layer, bool stores,
                                                   const Sweep& sweep, int state_buffer) {
  const Sizes sizes{count_of(layer.sizes) / layer.sizes.back(), layer.sizes.back()};
  const std::optional<SinkFormulas> formulas = sink_formulas(layer, stores, &sweep);
  if (!formulas) return {};
  // The engine stores as it would the layer's result.
  for (const Access& write : formulas->stored.writes) {
    if (write.dtype != layer.result.dtype || write.factors != contiguous(count_of(sizes))) return {};
  }
  const auto stored = bound_formula(formulas->stored, sizes, bound_matrix<true>),
             before = bound_formula(formulas->before, sizes, bound_matrix<true>);
  if (!stored || !before) return {};
  Planned<cuda::MatrixSink> planned{.sink = {.stored = *stored, .before = *before, .sizes = spot_of(sizes)},
                                    .instructions = kPlacingInstructions + formulas->stored.instructions() +
                                                    formulas->before.instructions()};
  if (!before->exists()) return planned;
  // Merging the lanes' states takes about as many again.
  planned.instructions += 2 * instructions_of(sweep.reducer);
  const std::optional<Sizes> window = window_of(sweep, sizes);
  if (!window) return {};
  const Partials partials = share_windows(piece, sizes, *window, planned.sink);
  const auto [rows, columns] = planned.sink.window;
  const Sizes ranks = piece.row / rows > piece.column / columns ? Sizes{0, 1} : Sizes{1, 0};
  if (rows * columns == 1 || !plan_outlet(sweep, partials, state_buffer, ranks, bound_matrix<false>, planned))
    return {};
  return planned;
}

}  // namespace fusebench::plan
