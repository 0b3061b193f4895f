#include "bench/check/oracle/selection.h"

#include <algorithm>
#include <limits>

namespace fusebench::check {
namespace {

// The last dimension of both is the one that is chosen along.
struct Choice {
  at::Tensor keys, indices;
  int64_t dim = -1;  // where that dimension stands in the op's result
};

int64_t pooled_dims(const std::string& op) {
  return op.find("pool1d") != std::string::npos   ? 1
         : op.find("pool2d") != std::string::npos ? 2
         : op.find("pool3d") != std::string::npos ? 3
                                                  : 0;
}

Choice choice_of(const OpCall& call) {
  const at::Tensor keys = call.inputs[0].toTensor().detach();
  at::Tensor indices = call.outputs.back().toTensor();
  if (const int64_t dims = pooled_dims(call.schema.name()); dims > 0)
    return {keys.flatten(-dims), indices.flatten(-dims)};
  const c10::IValue dim = call.argument("dim");
  if (!dim.isInt() || keys.dim() == 0) return {keys.flatten(), indices.flatten()};
  if (indices.dim() < keys.dim()) indices = indices.unsqueeze(dim.toInt());
  return {keys.movedim(dim.toInt(), -1), indices.movedim(dim.toInt(), -1), dim.toInt()};
}

at::Tensor is_repeated(const at::Tensor& indices) {
  const auto [sorted, order] = indices.sort(-1);
  const at::Tensor again = sorted.eq(sorted.roll(1, -1));
  again.select(-1, 0).fill_(false);
  return again.scatter(-1, order, again);
}

// Undefined if no rounding has touched the keys.
at::Tensor reach_of_rounding(const at::Tensor& keys, const at::Tensor& wanted, Nearness nearness) {
  if (!keys.is_floating_point()) return {};
  const at::Tensor finite = keys.nan_to_num(0, 0, 0);
  if (finite.to(nearness.exact_in).to(keys.scalar_type()).equal(finite)) return {};
  // Huge keys mask a position out, and say nothing of the others' rounding.
  const at::Tensor typical = std::get<0>(finite.abs().median(-1, /*keepdim=*/true)).maximum(wanted.abs());
  return typical.mul(nearness.tolerance).add(std::numeric_limits<float>::min());
}

at::Tensor are_equal(const at::Tensor& got, const at::Tensor& wanted) {
  return got.eq(wanted).logical_or_(got.isnan().logical_and(wanted.isnan()));
}

// For each of that many lines, whether the call left out a key that equals one that it took. Undefined if
// it chose in other lines, or took all.
at::Tensor had_a_tie(const OpCall& call, int64_t lines, Nearness nearness) {
  if (call.outputs.empty() || pooled_dims(call.schema.name()) > 0) return {};
  const auto [keys, indices, dim] = choice_of(call);
  if (indices.numel() == 0 || indices.size(-1) >= keys.size(-1) || keys.numel() != lines * keys.size(-1))
    return {};
  const at::Tensor taken = std::get<0>(keys.gather(-1, indices).sort(-1));
  at::Tensor is_tied;
  for (const at::Tensor& end : {taken.slice(-1, 0, 1), taken.slice(-1, -1)}) {
    const at::Tensor is_equal = are_equal(keys, end);
    if (const at::Tensor reach = reach_of_rounding(keys, end, nearness); reach.defined())
      is_equal.logical_or_(keys.sub(end).abs().lt(reach));
    is_tied = is_tied.defined() ? is_tied.logical_or(is_equal) : is_equal;
  }
  return is_tied.scatter(-1, indices, false).any(-1);
}

}  // namespace

bool is_selection(const c10::FunctionSchema& op) {
  const std::string& name = op.name();
  const auto with_indices = {"aten::max",      "aten::min",    "aten::topk",      "aten::sort",
                             "aten::kthvalue", "aten::median", "aten::nanmedian", "aten::mode",
                             "aten::cummax",   "aten::cummin"};
  const bool is_max_pool = name.find("max_pool") != std::string::npos;
  if (is_max_pool || std::ranges::count(with_indices, name) > 0) return op.returns().size() == 2;
  return name == "aten::argmax" || name == "aten::argmin";
}

bool is_stable(const OpCall& call) {
  const c10::IValue stable = call.argument("stable");
  return stable.isBool() && stable.toBool();
}

at::Tensor equally_good(std::span<const OpCall> calls, const at::Tensor& oracle, const at::Tensor& candidate,
                        Nearness nearness) {
  const OpCall& call = calls.back();
  if (call.outputs.empty() || oracle.numel() == 0) return {};
  auto [keys, indices, dim] = choice_of(call);
  const int64_t lines = indices.numel() / std::max<int64_t>(indices.size(-1), 1);
  if (lines == 0 || oracle.numel() % lines != 0 || oracle.numel() > indices.numel()) return {};
  indices = indices.slice(-1, 0, oracle.numel() / lines);
  const std::vector<int64_t> sizes = indices.movedim(-1, dim).sizes().vec();
  const auto as_lines = [&, dim = dim](const at::Tensor& result) {
    return result.reshape(sizes).movedim(dim, -1);
  };
  if (!as_lines(oracle).equal(indices)) return {};

  const at::Tensor chosen = as_lines(candidate);
  const at::Tensor in_range = chosen.clamp(0, keys.size(-1) - 1);
  const at::Tensor wanted = keys.gather(-1, indices);
  const at::Tensor got = keys.gather(-1, in_range);
  const at::Tensor is_good = is_stable(call) ? chosen.eq(indices) : are_equal(got, wanted);
  if (const at::Tensor reach = reach_of_rounding(keys, wanted, nearness); reach.defined())
    is_good.logical_or_(got.sub(wanted).abs().le(reach));
  // As where a router first chooses groups of experts: the keys would then have been others.
  for (const OpCall& earlier : calls.first(calls.size() - 1)) {
    if (const at::Tensor is_tied = had_a_tie(earlier, lines, nearness); is_tied.defined())
      is_good.logical_or_(is_tied.reshape(is_good.select(-1, 0).sizes()).unsqueeze(-1));
  }
  is_good.logical_and_(chosen.eq(in_range));
  const std::string& name = call.schema.name();
  if (name == "aten::topk" || name == "aten::sort") is_good.logical_and_(is_repeated(chosen).logical_not_());
  return is_good.movedim(-1, dim).reshape(oracle.sizes());
}

}  // namespace fusebench::check
