#include "kernels/cpu/tail_pass.h"

#include <ATen/Parallel.h>

#include <algorithm>
#include <vector>

#include "kernels/cpu/batch.h"
#include "kernels/cpu/elements.h"

namespace fusebench::cpu {
namespace {

using epilogue::Access;
using epilogue::Extent;
using epilogue::Part;
using epilogue::TailPass;

// Where each value of a batch lies: in a tensor if that holds it as it is needed, and otherwise in a Batch.
template <class Real>
using Places = std::vector<Real*>;

template <class Real>
FUSEBENCH_INLINE void run_step(const TailPass& pass, int index, const Places<Real>& values) {
  const epilogue::TailStep step = pass.steps[index];
  const auto a = static_cast<Real>(pass.constants[index][0]);
  const auto b = static_cast<Real>(pass.constants[index][1]);
  const Real* x = values[step.x];
  const Real* p = values[step.p];
  const Real* gradient = values[step.gradient];
  Real* result = values[pass.input_count + index];
  visit(step, [&]<class Stage, Part kPart>(Stage, epilogue::PartTag<kPart>) FUSEBENCH_INLINE_LAMBDA {
#pragma omp simd
    for (int i = 0; i < kBatch; ++i)
      result[i] = epilogue::evaluate<Stage, kPart, Real>(x[i], {a, b, p[i]}, gradient[i]);
  });
}

FUSEBENCH_VECTORISED void run(const TailPass& pass, int index, const Places<float>& values) {
  run_step(pass, index, values);
}

void run(const TailPass& pass, int index, const Places<double>& values) { run_step(pass, index, values); }

template <class T, class Real>
void load(const epilogue::TailInput& input, const Extent& extent, int64_t first, int64_t count,
          Real* values) {
  const auto* data = static_cast<const T*>(input.data);
  if (input.access == Access::Dense) return void(std::copy_n(data + first, count, values));
  const int64_t stride = extent.inner == 1 ? input.channel_stride : input.inner_stride;
  for_each_segment(extent, first, count, [&](int64_t offset, int64_t length, int64_t channel) {
    const int64_t at = first + offset;
    const T* start = data + input.index(input.access, {at, at / extent.inner / extent.channels, channel,
                                                       at % extent.inner});
    if (stride == 0) {
      std::fill_n(values + offset, length, static_cast<Real>(*start));
    } else if (stride == 1) {
      std::copy_n(start, length, values + offset);
    } else {
      for (int64_t i = 0; i < length; ++i) values[offset + i] = start[i * stride];
    }
  });
}

template <class Visitor>
void visit_dtype_or_bool(epilogue::Dtype dtype, const Visitor& visitor) {
  dtype == epilogue::Dtype::Bool ? visitor(bool{}) : visit_dtype(dtype, visitor);
}

template <class Real>
void run_batches(const TailPass& pass, int64_t begin, int64_t end) {
  constexpr auto kDtype = std::is_same_v<Real, double> ? epilogue::Dtype::Float64 : epilogue::Dtype::Float32;
  std::vector<Batch<Real>> batches(pass.input_count + pass.step_count);
  Places<Real> values(batches.size());
  // An output may overwrite an input, so it is written in place only if nothing is read after it.
  const bool ends_in_its_output = pass.output_count == 1 && pass.step_count > 0 &&
                                  pass.outputs[0].dtype == kDtype &&
                                  pass.outputs[0].value + 1 == std::ssize(values);
  for (int64_t first = begin * kBatch; first < end * kBatch; first += kBatch) {
    const int64_t count = std::min<int64_t>(kBatch, pass.extent.elements() - first);
    const bool is_direct = ends_in_its_output && count == kBatch;
    std::ranges::transform(batches, values.begin(), [](Batch<Real>& batch) { return +batch.at; });
    for (int i = 0; i < pass.input_count; ++i) {
      const epilogue::TailInput& input = pass.inputs[i];
      if (is_direct && input.access == Access::Dense && input.dtype == kDtype) {
        values[i] = static_cast<Real*>(const_cast<void*>(input.data)) + first;
      } else {
        visit_dtype_or_bool(input.dtype,
                            [&]<class T>(T) { load<T>(input, pass.extent, first, count, values[i]); });
      }
    }
    if (is_direct) values.back() = static_cast<Real*>(pass.outputs[0].data) + first;
    for (int step = 0; step < pass.step_count; ++step) run(pass, step, values);
    for (int i = 0; i < pass.output_count && !is_direct; ++i) {
      const epilogue::TailOutput& output = pass.outputs[i];
      visit_dtype_or_bool(output.dtype, [&]<class T>(T) {
        std::copy_n(values[output.value], count, static_cast<T*>(output.data) + first);
      });
    }
  }
}

}  // namespace

void run_pass(const TailPass& pass) {
  const auto run_some = pass.is_double() ? run_batches<double> : run_batches<float>;
  at::parallel_for(0, epilogue::ceil_div(pass.extent.elements(), kBatch), kBatchesPerTask,
                   [&](int64_t begin, int64_t end) { run_some(pass, begin, end); });
}

}  // namespace fusebench::cpu
