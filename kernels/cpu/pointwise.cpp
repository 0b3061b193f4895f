#include "kernels/cpu/pointwise.h"

#include <ATen/Parallel.h>

#include <algorithm>
#include <numeric>
#include <vector>

#include "kernels/cpu/batch.h"
#include "kernels/cpu/elements.h"
#include "kernels/cpu/streaming.h"

namespace fusebench::cpu {
namespace {

using epilogue::ceil_div;
using epilogue::Compute;
using epilogue::Extent;

constexpr int64_t kMaxPartialRows = 64;

// A value per channel, which it spreads over the elements of a batch.
template <class Real>
class PerChannel {
 public:
  template <class ValueOf>
  PerChannel(const Extent& extent, const ValueOf& value_of) : extent_(extent), values_(extent.channels) {
    for (int64_t channel = 0; channel < extent.channels; ++channel) values_[channel] = value_of(channel);
  }

  void spread(int64_t first, int64_t count, Batch<Real>& batch) const {
    for_each_segment(extent_, first, count, [&](int64_t offset, int64_t length, int64_t channel) {
      if (extent_.inner == 1) {
        std::copy_n(&values_[channel], length, batch.at + offset);
      } else {
        std::fill_n(batch.at + offset, length, values_[channel]);
      }
    });
  }

 private:
  Extent extent_;
  std::vector<Real> values_;
};

template <class Real>
void add_by_channel(const Extent& extent, int64_t first, int64_t count, const Batch<Real>& batch,
                    double* sums) {
  for_each_segment(extent, first, count, [&](int64_t offset, int64_t length, int64_t channel) {
    const Real* values = batch.at + offset;
    if (extent.inner == 1) {
      for (int64_t i = 0; i < length; ++i) sums[channel + i] += values[i];
    } else {
      sums[channel] += std::reduce(values, values + length, 0.0);
    }
  });
}

template <class T>
void forward(const epilogue::ForwardPass& pass) {
  using Real = Compute<T>;
  const auto& channel = pass.epilogue.channel;
  const auto chain = pass.epilogue.chain.to<Real>();
  const PerChannel<Real> biases(pass.extent, [&](int64_t c) { return channel.bias_of<T>(c); });
  const PerChannel<Real> parameters(pass.extent, [&](int64_t c) { return channel.parameter_of<T>(c); });
  const int64_t elements = pass.extent.elements();
  const bool prefetch = prefers_prefetching();
  const int64_t streamed = prefetch ? 0 : stream_batches(pass);
  at::parallel_for(streamed, ceil_div(elements, kBatch), kBatchesPerTask, [&](int64_t begin, int64_t end) {
    Batch<Real> values{};
    Batch<Real> bias{};
    Batch<Real> parameter{};
    int64_t same_channel_until = 0;
    for (int64_t first = begin * kBatch; first < end * kBatch; first += kBatch) {
      const int64_t count = std::min<int64_t>(kBatch, elements - first);
      const T* input = static_cast<const T*>(pass.input) + first;
      T* output = static_cast<T*>(pass.output) + first;
      if constexpr (std::is_same_v<T, Real>) {
        if (channel.empty() && count == kBatch) {
          apply(chain, input, parameter, output,
                prefetch && first + (kPrefetchedBatches + 1) * kBatch <= elements);
          continue;
        }
      }
      if (first + count > same_channel_until) {
        biases.spread(first, count, bias);
        if (channel.parameter != nullptr) parameters.spread(first, count, parameter);
        same_channel_until = (first / pass.extent.inner + 1) * pass.extent.inner;
      }
      if constexpr (std::is_same_v<T, float>) {
        if (count == kBatch) {
          add(input, bias, values);
          apply(chain, values.at, parameter, output);
          continue;
        }
      }
      for (int64_t i = 0; i < count; ++i) values.at[i] = bias.at[i] + static_cast<Real>(input[i]);
      apply(chain, values.at, parameter, values.at);
      std::copy_n(values.at, count, output);
    }
  });
}

template <class T>
void backward(const epilogue::BackwardPass& pass) {
  using Real = Compute<T>;
  const Extent& extent = pass.extent;
  const auto derivative = pass.derivative.to<Real>();
  const PerChannel<Real> parameters(extent, [&](int64_t c) { return pass.channel.parameter_of<T>(c); });
  const int64_t rows = partial_sum_rows(extent);
  const int64_t per_row = ceil_div(extent.elements(), rows * kBatch) * kBatch;
  at::parallel_for(0, rows, 1, [&](int64_t begin, int64_t end) {
    Batch<Real> saved{}, parameter{}, gradient{}, parameter_gradient{};
    for (int64_t row = begin; row < end; ++row) {
      std::vector<double> sums(2 * extent.channels);
      const int64_t row_end = std::min((row + 1) * per_row, extent.elements());
      for (int64_t first = row * per_row; first < row_end; first += kBatch) {
        const int64_t count = std::min<int64_t>(kBatch, row_end - first);
        std::copy_n(static_cast<const T*>(pass.saved) + first, count, saved.at);
        std::copy_n(static_cast<const T*>(pass.upstream) + first, count, gradient.at);
        if (pass.channel.parameter != nullptr) parameters.spread(first, count, parameter);
        differentiate(derivative, saved, parameter, gradient, parameter_gradient);
        std::copy_n(gradient.at, count, static_cast<T*>(pass.input_gradient) + first);
        if (pass.partial_sums == nullptr) continue;
        add_by_channel(extent, first, count, gradient, sums.data());
        add_by_channel(extent, first, count, parameter_gradient, sums.data() + extent.channels);
      }
      if (pass.partial_sums != nullptr) {
        std::copy(sums.begin(), sums.end(),
                  static_cast<Real*>(pass.partial_sums) + row * 2 * extent.channels);
      }
    }
  });
}

}  // namespace

void run_pass(const epilogue::ForwardPass& pass) {
  visit_dtype(pass.dtype, [&]<class T>(T) { forward<T>(pass); });
}

// Not tied to the number of threads, so that neither are the sums.
int64_t partial_sum_rows(const Extent& extent) {
  return std::min(kMaxPartialRows, ceil_div(extent.elements(), kBatchesPerTask * kBatch));
}

void run_pass(const epilogue::BackwardPass& pass) {
  if (pass.extent.elements() == 0) return;
  visit_dtype(pass.dtype, [&]<class T>(T) { backward<T>(pass); });
}

}  // namespace fusebench::cpu
