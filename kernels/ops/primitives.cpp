#include "kernels/ops/primitives.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/csrc/autograd/autograd_not_implemented_fallback.h>
#include <torch/library.h>

#include <map>

#include "kernels/graph/maps.h"
#include "kernels/ops/aten.h"
#include "kernels/ops/autograd.h"
#include "kernels/ops/compute.h"

namespace fusebench::ops {
namespace {

using OptionalTensor = c10::optional<at::Tensor>;

template <bool kMeta>
Tensors region_kernel(at::TensorList inputs, TorchText text) {
  const auto region = region_of(view_of(text));
  const RegionTensors tensors(*region, inputs);
  check_tensors(*region, tensors);
  if (!kMeta) return compute_forward(*region, tensors);
  Tensors results;
  for (const epilogue::Dtype dtype : region->output_dtypes)
    results.push_back(empty_result(*region, tensors, scalar_type_of(dtype)));
  return results;
}

Tensors region_autograd_kernel(at::TensorList inputs, TorchText text) {
  return with_autograd(std::string(view_of(text)), inputs);
}

template <bool kMeta>
std::tuple<at::Tensor, at::Tensor> chain_backward_kernel(const at::Tensor& upstream, const at::Tensor& saved,
                                                         const OptionalTensor& parameter, TorchText text,
                                                         bool from_output, bool turns) {
  const auto region = region_of(view_of(text));
  const c10::SymInt channels = region->layer.exists() ? saved.sym_size(channel_dimension(region->layer)) : 1;
  const auto matches_saved = [&](const at::Tensor& tensor) {
    return tensor.scalar_type() == saved.scalar_type() && tensor.device() == saved.device();
  };
  TORCH_CHECK(graph::is_float(saved.scalar_type()), "fusebench: saved has an unsupported dtype");
  TORCH_CHECK(matches_saved(upstream) && upstream.sym_sizes() == saved.sym_sizes(),
              "fusebench: upstream does not match saved");
  TORCH_CHECK(!parameter || (matches_saved(*parameter) &&
                             (parameter->sym_numel() == 1 || parameter->sym_numel() == channels)),
              "fusebench: parameter does not match saved");
  TORCH_CHECK(!turns || (!saved.is_cpu() && saved.scalar_type() != at::kDouble &&
                         region->layer.spatial_dimensions() == 2),
              "fusebench: this gradient cannot be turned");
  if (!kMeta)
    return compute_chain_backward(*region, upstream, saved, parameter.value_or(at::Tensor()), from_output,
                                  turns);
  const auto sum_type = saved.scalar_type() == at::kDouble ? at::kDouble : at::kFloat;
  return {empty_gradient(saved, turns), at::empty_symint({2, channels}, saved.options().dtype(sum_type))};
}

template <class Kernel>
auto find_op(const char* name) {
  return c10::Dispatcher::singleton().findSchemaOrThrow(name, "").typed<Kernel>();
}

}  // namespace

std::shared_ptr<const plan::Region> region_of(std::string_view text) {
  constexpr size_t kMostKept = 4096;
  thread_local std::map<std::string, std::shared_ptr<const plan::Region>, std::less<>> kept;
  if (const auto found = kept.find(text); found != kept.end()) return found->second;
  if (kept.size() == kMostKept) kept.clear();
  auto region = std::make_shared<const plan::Region>(plan::decode(text));
  kept.emplace(text, region);
  return region;
}

Tensors call_region(const std::string& region, at::TensorList tensors) {
  static const auto op = find_op<decltype(region_kernel<false>)>("fusebench::_region");
  return op.call(tensors, region);
}

std::tuple<at::Tensor, at::Tensor> call_chain_backward(const std::string& region, const at::Tensor& upstream,
                                                       const at::Tensor& saved, const at::Tensor& parameter,
                                                       bool from_output, bool turns) {
  static const auto op = find_op<decltype(chain_backward_kernel<false>)>("fusebench::_chain_backward");
  return op.call(upstream, saved, parameter.defined() ? OptionalTensor(parameter) : OptionalTensor(), region,
                 from_output, turns);
}

TORCH_LIBRARY_FRAGMENT(fusebench, library) {
  const auto define = [&](const char* name, const char* signature, auto kernel, auto meta_kernel,
                          auto autograd_kernel) {
    library.def((std::string(name) + signature).c_str());
    library.impl(name, torch::dispatch(c10::DispatchKey::CPU, kernel));
    library.impl(name, torch::dispatch(c10::DispatchKey::CUDA, kernel));
    library.impl(name, torch::dispatch(c10::DispatchKey::Meta, meta_kernel));
    library.impl(name, torch::dispatch(c10::DispatchKey::Autograd, std::move(autograd_kernel)));
  };
  define("_region", "(Tensor[] tensors, str region) -> Tensor[]", &region_kernel<false>, &region_kernel<true>,
         &region_autograd_kernel);
  // A second derivative is then an error rather than a silent zero.
  define("_chain_backward",
         "(Tensor upstream, Tensor saved, Tensor? parameter, str region, bool from_output, bool turns=False)"
         " -> (Tensor, Tensor)",
         &chain_backward_kernel<false>, &chain_backward_kernel<true>,
         torch::autograd::autogradNotImplementedFallback());
}

}  // namespace fusebench::ops
