// The two internal ops that regions are built from. As ops they can be traced, so torch.compile sees
// through both passes of every region.
#pragma once

#include <ATen/core/ivalue.h>

#include <memory>
#include <tuple>

#include "kernels/ops/layout.h"

namespace fusebench::ops {

using TorchText = decltype(c10::IValue().toStringView());  // older versions have a view of their own

inline std::string_view view_of(TorchText text) { return {text.data(), text.size()}; }

// Decodes each text once in a thread.
std::shared_ptr<const plan::Region> region_of(std::string_view text);

// fusebench::_region and fusebench::_chain_backward, through the dispatcher. `region` is from plan::encode().
Tensors call_region(const std::string& region, at::TensorList tensors);
std::tuple<at::Tensor, at::Tensor> call_chain_backward(const std::string& region, const at::Tensor& upstream,
                                                       const at::Tensor& saved, const at::Tensor& parameter,
                                                       bool from_output, bool turns = false);

}  // namespace fusebench::ops
