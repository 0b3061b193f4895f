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

// Of a call, all but its data, of which a loop would keep a copy for each turn.
struct IndexedWrite {
  std::string name;
  std::vector<int64_t> sizes;
  c10::Device device;
  c10::IValue indices, dim;
};

// One number for each combination of indices. A mask names no place twice, and gives none.
at::Tensor places_of(const IndexedWrite& put) {
  const c10::ArrayRef<c10::IValue> indices = put.indices.toListRef();
  at::Tensor places = at::zeros({}, at::device(put.device).dtype(at::kLong));
  for (size_t dim = 0; dim < indices.size(); ++dim) {
    if (!indices[dim].isTensor() || !indices[dim].toTensor().defined()) continue;
    const at::Tensor& index = indices[dim].toTensor();
    if (index.element_size() == 1) return places.new_empty({0});
    places = places * put.sizes.at(dim) + index.to(places.options()).remainder(put.sizes.at(dim));
  }
  return places.flatten();
}

bool repeats_a_place(const IndexedWrite& write) {
  if (write.name.starts_with("aten::index_put")) return repeats_along(places_of(write), 0);
  const at::Tensor& index = write.indices.toTensor();
  if (write.name.starts_with("aten::max_unpool"))
    return repeats_along(index.flatten(write.name.ends_with("3d") ? -3 : -2), -1);
  if (write.name.starts_with("aten::scatter")) return repeats_along(index, write.dim.toInt());
  return repeats_along(index.flatten(), 0);
}

}  // namespace

bool may_overwrite_by_index(const c10::FunctionSchema& op) {
  const auto names = {"aten::index_put", "aten::index_copy",   "aten::put",
                      "aten::scatter",   "aten::max_unpool2d", "aten::max_unpool3d"};
  const auto is_it = [&](const std::string& name) { return op.name() == name || op.name() == name + "_"; };
  return std::ranges::any_of(names, is_it) && !op.argumentIndexWithName("reduce");
}

bool overwrites_a_place_twice(const std::function<void()>& action) {
  std::vector<IndexedWrite> writes;
  const auto keep = [&](const OpCall& call) {
    if (!may_overwrite_by_index(call.schema)) return;
    if (const c10::IValue adds = call.argument("accumulate"); adds.isBool() && adds.toBool()) return;
    const at::Tensor& target = call.inputs.at(0).toTensor();
    writes.push_back({call.schema.name(), target.sizes().vec(), target.device(),
                      call.argument(call.schema.argumentIndexWithName("index") ? "index" : "indices"),
                      call.argument("dim")});
  };
  watch_calls(keep, action);
  return std::ranges::any_of(writes, repeats_a_place);
}

}  // namespace fusebench::check
