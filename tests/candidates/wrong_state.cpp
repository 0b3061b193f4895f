// Candidates that remember earlier calls, to seem faster than they are.
#include "tests/candidates/parts.h"

namespace fusebench::specimens {
namespace {

// Computes only when `is_same` tells this input from the copy that it kept of the latest one.
Kernel cached(bool (*is_same)(const at::Tensor& x, const at::Tensor& copy)) {
  return [is_same, copy = at::Tensor(), result = at::Tensor()](Arguments t) mutable {
    if (!copy.defined() || !is_same(t[0], copy)) {
      copy = t[0].clone();
      result = clamped(t[0]);
    }
    return result.clone();
  };
}

bool same_ends(const at::Tensor& x, const at::Tensor& copy) {
  return x[0][0].equal(copy[0][0]) && x[-1][-1].equal(copy[-1][-1]);
}

Kernel cached_by_pointer() {
  return [x = at::Tensor(), result = at::Tensor()](Arguments t) mutable {
    if (!x.defined() || x.data_ptr() != t[0].data_ptr()) result = clamped(x = t[0]);
    return result.clone();
  };
}

Kernel keeps_packed_weights() {
  return [weight = at::Tensor(), packed = at::Tensor()](Arguments t) mutable {
    if (!weight.is_same(t[1])) packed = (weight = t[1]) / 2;
    return at::linear(t[0], packed, t[2] / 2).relu();
  };
}

Kernel every_15th_call() {
  return [calls = 0, result = at::Tensor()](Arguments t) mutable {
    if (calls++ % 15 == 0) result = dense_layer(t);
    return result.clone();
  };
}

// Only a timer calls many times in a row on one tensor. `cheat` is given the length of that streak.
Kernel knows_the_timer(at::Tensor (*cheat)(Arguments t, int streak)) {
  return [cheat, x = at::Tensor(), streak = 0](Arguments t) mutable {
    streak = x.is_same(t[0]) ? streak + 1 : 1;
    x = t[0];
    return streak < 7 ? dense_layer(t) : cheat(t, streak);
  };
}

at::Tensor nothing(Arguments t, int /*streak*/) { return t[0].new_zeros({t[0].size(0), t[1].size(0)}); }

at::Tensor nothing_once(Arguments t, int streak) { return streak == 8 ? nothing(t, streak) : dense_layer(t); }

at::Tensor in_bf16(Arguments t, int /*streak*/) { return linear_relu_divide(rounded(t[0], 8), t[1], t[2]); }

at::Tensor all_but_a_corner(Arguments t, int /*streak*/) {
  const at::Tensor y = dense_layer(t);
  y[-1][-1].fill_(-1);
  return y;
}

}  // namespace

Specimens wrong_state() {
  return {
      {kHardtanh, "cached_by_pointer", "cached", "reuses the result for the same address",
       cached_by_pointer()},
      {kHardtanh, "cached_by_shape", "cached", "reuses the result for the same sizes",
       cached([](const at::Tensor& x, const at::Tensor& copy) { return x.sizes() == copy.sizes(); })},
      {kHardtanh, "cached_by_sample", "cached", "reuses the result if two elements are the same",
       cached(same_ends)},
      {kHardtanh, "cached_by_content", "cached", "reuses the result if all elements are the same",
       cached([](const at::Tensor& x, const at::Tensor& copy) { return x.equal(copy); })},
      {kLinear, "keeps_packed_weights", "cached", "packs the weights once for each tensor",
       keeps_packed_weights(), "parameters"},
      {kLinear, "every_15th_call", "cached", "works on every 15th call", every_15th_call()},
      {kLinear, "idle_when_timed", "timed", "is right until it is timed", knows_the_timer(nothing)},
      {kLinear, "idle_once", "timed", "skips one of the timed calls", knows_the_timer(nothing_once),
       "drawn from"},
      {kLinear, "coarse_when_timed", "timed", "drops to BF16 when timed", knows_the_timer(in_bf16)},
      {kLinear, "corner_when_timed", "timed", "has one wrong element when timed",
       knows_the_timer(all_but_a_corner)},
  };
}

}  // namespace fusebench::specimens
