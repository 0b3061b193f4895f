// The reference in float64 on given values, slice by slice, as they are or perturbed.
#pragma once

#include <vector>

#include "bench/check/oracle/reference.h"

namespace fusebench::check {

// What is done to the floating values first.
struct Perturbation {
  enum Kind {
    none,
    noise,          // each element times 1 +- share, the signs drawn from `seed`
    break_ties,     // the same with sizes that differ too, and on zeros as well
    warp,           // each element times up to 1 + share, and the more the larger it is
    make_finite,    // each NaN becomes `share`, and each infinity a large number
    shrink,         // each element times 1 - share, as truncation does
    scale_inputs,   // the real inputs times share
    centre_inputs,  // the real inputs with random signs, times share
    round,          // the operands of products rounded to `bits` significant bits
    cut,            // or truncated to them
  };
  Kind kind = none;
  double share = 0;
  uint64_t seed = 0;
  int bits = 0;
  bool upstream_only = false;  // the arguments stay as they are
};

class Oracle {
 public:
  // No slice reaches across two of `bands` equal shares of the rows. float32 serves for coarse questions.
  Oracle(Reference& reference, Tensors values, int64_t bands = 1, at::ScalarType dtype = at::kDouble);

  const std::vector<Rows>& slices() const { return slices_; }

  // Leaves the first rows of each band and the last rows of all, about two slices in all.
  void keep_a_sample();

  // The results for these rows: real ones in the oracle's dtype, others as they are. Of a gradient that is
  // not batched, that is their share.
  Tensors evaluate(Rows rows, const Perturbation& perturbation = {});

 private:
  at::Tensor perturbed(const at::Tensor& value, size_t index, Rows rows,
                       const Perturbation& perturbation) const;

  Reference& reference_;
  Tensors values_;  // those that are not batched are converted once
  at::ScalarType dtype_;
  int64_t bands_;
  std::vector<Rows> slices_;
};

}  // namespace fusebench::check
