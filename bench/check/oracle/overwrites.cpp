#include "bench/check/oracle/overwrites.h"

#include <ATen/ops/zeros.h>

#include <algorithm>

namespace fusebench::check {
namespace {

bool repeats_along(at::Tensor places, int64_t dim) {
  if (places.numel() < 2) return false;
  places = places.movedim(dim, -1);
  // An index that was expanded over the features needs one look, not one for each.
  for (int64_t other = 0; other + 1 < places.dim(); ++other) {
    if (places.stride(other) == 0) places = places.narrow(other, 0, 1);
  }
  return std::get<0>(places.sort()).diff().eq(0).any().item<bool>();
}

// One number for each combination of indices. A mask names no place twice, and gives none.
at::Tensor places_in(const at::Tensor& target, c10::ArrayRef<c10::IValue> indices) {
  at::Tensor places = at::zeros({}, target.options().dtype(at::kLong));
  for (int64_t dim = 0; dim < std::ssize(indices); ++dim) {
    if (!indices[dim].isTensor() || !indices[dim].toTensor().defined()) continue;
    const at::Tensor& index = indices[dim].toTensor();
    if (index.element_size() == 1) return places.new_empty({0});
    places = places * target.size(dim) + index.to(places.options()).remainder(target.size(dim));
  }
  return places.flatten();
}

}  // namespace

bool may_overwrite_by_index(const c10::FunctionSchema& op) {
  const auto names = {"aten::index_put", "aten::index_copy",   "aten::put",
                      "aten::scatter",   "aten::max_unpool2d", "aten::max_unpool3d"};
  const auto is_it = [&](const std::string& name) { return op.name() == name || op.name() == name + "_"; };
  return std::ranges::any_of(names, is_it) && !op.argumentIndexWithName("reduce");
}

bool overwrites_a_place_twice(const OpCall& call) {
  if (const c10::IValue adds = call.argument("accumulate"); adds.isBool() && adds.toBool()) return false;
  const std::string& name = call.schema.name();
  if (name.starts_with("aten::index_put"))
    return repeats_along(places_in(call.inputs[0].toTensor(), call.argument("indices").toListRef()), 0);
  if (name.starts_with("aten::max_unpool"))
    return repeats_along(call.argument("indices").toTensor().flatten(name.ends_with("3d") ? -3 : -2), -1);
  const at::Tensor index = call.argument("index").toTensor();
  if (name.starts_with("aten::scatter")) return repeats_along(index, call.argument("dim").toInt());
  return repeats_along(index.flatten(), 0);
}

}  // namespace fusebench::check
