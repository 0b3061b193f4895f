// The reference on a few rows, where a refusal costs nothing. On CUDA some ops assert instead of raising, and
// take the context with them: a reference that calls one is tried on the CPU, if it runs there.
#pragma once

#include <optional>

#include "bench/check/inputs/arguments.h"
#include "bench/check/oracle/batch.h"
#include "bench/check/oracle/trace.h"
#include "bench/check/subject.h"

namespace fusebench::check {

// A value with a meaning of its own, such as an `ignore_index`, that one input can hand to an ATen op.
struct Sentinel {
  size_t argument = 0;
  int64_t value = 0;
  std::string name;
};

class Miniature {
 public:
  static constexpr int64_t kRows = 3;

  // Runs the problem's own values. Throws ReferenceFailure if the reference takes those nowhere.
  Miniature(const Subject& subject, const Problem& problem, const ArgumentSource& source);

  // Narrows the domains to what the reference takes without raising, and without making NaN of finite values.
  void narrow(ArgumentSource& source);

  // The same without a run, from the text of a miniature of the same problem that has done so.
  void narrow_to(const std::string& text, ArgumentSource& source);
  std::string domain_text(const ArgumentSource& source) const;

  // What the runs so far have shown.
  const std::vector<bool>& updated() const { return updated_; }
  const std::optional<BatchAxis>& cut() const { return cut_; }  // which runs, though its rows may interact
  bool uses_cudnn() const { return uses_cudnn_; }
  bool has_kinks() const { return has_kinks_; }
  bool attends() const { return attends_; }
  bool weighs_by_softmax() const { return attends_ || has_product_after_softmax_; }
  bool takes_logits() const { return sums_exponentials_ && product_dtypes_.empty(); }
  bool may_overwrite_by_index() const { return may_overwrite_by_index_; }
  bool selects() const { return selects_; }
  bool defines_ties() const { return selects_ && !leaves_ties_open_; }
  const std::vector<at::ScalarType>& product_dtypes() const { return product_dtypes_; }
  bool is_fussy() const { return is_fussy_; }  // it raises on some finite or non-finite values
  const std::vector<Sentinel>& sentinels() const { return sentinels_; }

  // Whether it can try values for a device on which a refusal would be fatal.
  bool can_screen() const { return device_.is_cpu() && subject_.device.is_cuda(); }

  // Whether values that it refuses can do no harm.
  bool is_safe_to_try() const { return device_.is_cpu() || !may_assert_; }

  // Why the reference raises on the rows at one end of these arguments' inputs, if it does.
  enum class End { first, last };
  std::optional<std::string> refusal(const Tensors& arguments, End end = End::first);

 private:
  enum class Answer { takes, makes_nan, raises };

  std::optional<std::string> settle_on(c10::Device device, const Problem& whole,
                                       const ArgumentSource& source);
  void start(const Problem& whole, const ArgumentSource& source);
  void learn_from(const OpCall& call);
  Tensors run(const Tensors& arguments, int64_t rows);
  Answer answer_to(const Tensors& arguments);
  Answer answer_with(const ArgumentSource& source, const Pattern& pattern, std::optional<size_t> only = {});
  void narrow_input(ArgumentSource& source, size_t index);
  void narrow_parameters(ArgumentSource& source);
  void find_sentinels(const ArgumentSource& source);

  const Subject& subject_;
  c10::Device device_ = c10::kCPU;
  std::optional<BatchAxis> cut_;
  Problem problem_;
  std::map<int64_t, Forward> prepared_;  // by rows
  Tensors own_;
  int64_t own_nans_ = 0;
  std::vector<bool> updated_;
  std::vector<at::ScalarType> product_dtypes_;
  std::vector<Sentinel> sentinels_;
  bool uses_cudnn_ = false;
  bool may_overwrite_by_index_ = false;
  bool selects_ = false;
  bool leaves_ties_open_ = false;
  bool may_assert_ = false;
  bool asserts_on_reals_ = false;
  bool has_kinks_ = false;
  bool attends_ = false;
  bool has_softmax_ = false;
  bool sums_exponentials_ = false;
  bool has_product_after_softmax_ = false;
  bool is_fussy_ = false;
};

}  // namespace fusebench::check
