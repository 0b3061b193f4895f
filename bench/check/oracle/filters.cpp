#include "bench/check/oracle/filters.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/zeros_like.h>

namespace fusebench::check {
namespace {

constexpr uint64_t kDraws = 4;

at::Tensor count_in_lines(const at::Tensor& mask) { return mask.sum(-1, /*keepdim=*/true); }

}  // namespace

at::Tensor with_ties_as_in_the_oracle(const Slice& slice, double noise, uint64_t seed) {
  const at::Tensor is_out = slice.oracle.isneginf();
  const at::Tensor is_disputed = slice.candidate.isneginf().ne(is_out);
  if (slice.oracle.dim() == 0 || !is_out.any().item<bool>() || !is_disputed.any().item<bool>())
    return slice.candidate;

  const at::Tensor disputed = count_in_lines(is_disputed);
  at::Tensor flips = at::zeros_like(disputed);
  at::Tensor fewest = count_in_lines(is_out);
  at::Tensor most = fewest;
  for (uint64_t draw = 0; draw < kDraws; ++draw) {
    for (const double share : {noise, -noise}) {
      const at::Tensor moved = slice.perturbed_oracle({Perturbation::break_ties, share, mix(seed, draw)});
      if (moved.sizes() != is_out.sizes()) continue;
      flips = flips.maximum(count_in_lines(moved.isneginf().ne(is_out)));
      fewest = fewest.minimum(count_in_lines(moved.isneginf()));
      most = most.maximum(count_in_lines(moved.isneginf()));
    }
  }
  const at::Tensor count = count_in_lines(slice.candidate.isneginf());
  const at::Tensor is_tied = flips.gt(0) & disputed.le(2 * flips + 2) & count.ge(fewest) & count.le(most);

  // Only the disputed elements change places, so that no other can hide a wrong value.
  const at::Tensor order = slice.oracle.masked_fill(~is_disputed, NAN).argsort(/*stable=*/true, -1);
  const at::Tensor sorted = std::get<0>(slice.candidate.masked_fill(~is_disputed, NAN).sort(-1));
  const at::Tensor reordered = sorted.scatter(-1, order, sorted);
  const at::Tensor mended =
      reordered.where(reordered.isneginf().eq(is_out), slice.oracle.to(reordered.dtype()));
  return mended.where(is_tied & is_disputed, slice.candidate);
}

}  // namespace fusebench::check
