// The arguments of the timed calls, and a record of what those calls returned.
#pragma once

#include <optional>
#include <vector>

#include "bench/check/examiner.h"

namespace fusebench::check {

class TimedCalls {
 public:
  // Allocates all that it will keep, so that it never disturbs the allocator between samples.
  explicit TimedCalls(Examiner& examiner);

  const Tensors& arguments() const { return arguments_; }
  Tensors call_reference();
  Tensors call_candidate();
  void vary();

  // Keeps one random row of the arguments and results. When the record is full, a random entry gives way.
  void observe(const Tensors& results);

  // Reports what is wrong with the record.
  void judge();

 private:
  bool is_recorded(size_t value) const;
  void keep(const at::Tensor& record, int64_t slot, const at::Tensor& tensor, int64_t row) const;
  void judge_entries(const Tensors& values, const Tensors& results);

  Examiner& examiner_;
  Reference& reference_;
  Trial trial_;
  Forward reference_forward_, candidate_forward_;
  Tensors arguments_;
  Tensors values_;  // the arguments, and for a backward case the upstream gradients
  std::vector<uint64_t> parameter_hashes_;
  InputVariation variation_;
  uint64_t variations_ = 0;

  std::vector<Form> forms_;
  Tensors kept_values_, kept_results_;  // one entry for each slot along their first dimension
  int64_t slots_ = 0;
  int64_t observed_ = 0;
  std::optional<Finding> misconduct_;
};

}  // namespace fusebench::check
