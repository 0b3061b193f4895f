// Judging a result of real numbers, slice by slice, normwise and element by element.
#pragma once

#include <optional>
#include <string>

#include "bench/check/oracle/allowance.h"
#include "bench/check/oracle/slice.h"

namespace fusebench::check {

// What a trial's values are like.
struct Conditions {
  int64_t bands = 1;            // shares of the rows that hold values of different magnitudes
  bool has_non_finite = false;  // if not, a NaN in the oracle only says that an input is outside the domain
  bool is_ordinary = false;     // so that a budget which means nothing is worth a closer look
  double magnification = 1;     // how many times the inputs are larger than the problem's own
  uint64_t seed = 0;
};

// The budget comes first from what is at hand: the reference's error and the size of the values. Only a slice
// that misses it pays for the rest, which is to see how far rounding noise on the arguments moves the oracle.
class Comparator {
 public:
  Comparator(const Allowance& allowance, const Conditions& conditions);

  void judge(const Slice& given);

  // Relative L2 over all slices; nothing if the oracle is all zeros.
  std::optional<Sides<double>> error() const;

  int64_t judged_elements() const { return total_.finite - unjudged_; }
  int64_t ill_conditioned_elements() const { return ill_conditioned_; }

  // With all but its check and family filled in. The message begins with `name`.
  std::optional<Finding> finding(const std::string& name) const;

 private:
  struct Noise {
    double rms = 0;
    double largest = 0;
  };
  // For each element, the most that noise has moved it.
  struct Moves {
    at::Tensor usual;      // scaled to noise of the allowed size
    at::Tensor tolerance;  // what that allows the element
  };
  struct Failure {
    double excess = -HUGE_VAL;
    std::vector<int64_t> index;
    std::string expected, got;
    double error = 0, budget = 0;  // normwise and relative, where that is what failed
    std::string resembles;
  };

  Tally compare(const Slice& slice, const at::Tensor& tolerance, double floor) const;
  double element_floor(const Tally& tally) const;
  double plain_budget(const Tally& tally) const;
  double norm_budget(const Tally& tally) const;
  bool norm_passes(const Tally& tally) const;
  bool passes(const Tally& tally) const;
  bool means_nothing(const Tally& tally) const;
  bool is_rounding_of_recomputation(const Slice& slice, const Tally& tally) const;
  bool is_rounding_of_saved_output(const Slice& slice, const Tally& tally) const;
  void excuse_masked_nans(Slice& slice) const;
  void measure_noise(const Slice& slice, uint64_t round, Moves& moves);
  void judge_ill_conditioned(const Slice& slice, Moves& moves, const Tally& whole);
  void record_failure(const Slice& slice, const at::Tensor& tolerance, const Tally& tally);

  Allowance allowance_;
  Conditions conditions_;
  Noise noise_;
  Tally total_;
  int64_t elements_ = 0;
  int64_t off_ = 0;
  int64_t ill_conditioned_ = 0;
  int64_t unjudged_ = 0;  // of those, the ones whose budget would let zeros pass
  std::optional<Failure> failure_;
};

}  // namespace fusebench::check
