// A model's reference at one problem, and what probing it has shown.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "bench/check/inputs/arguments.h"
#include "bench/check/oracle/arithmetic.h"
#include "bench/check/oracle/batch.h"
#include "bench/check/oracle/invoke.h"
#include "bench/check/oracle/miniature.h"
#include "bench/check/subject.h"

namespace fusebench::check {

// Values and results are laid out as invoke() says.
class Reference {
 public:
  struct Output {
    std::vector<int64_t> sizes;  // for the whole batch
    at::ScalarType dtype;
    std::optional<size_t> argument;  // that it is the updated value of
  };

  // Runs the probes, on three rows if the batch can be cut. Throws Uncheckable.
  Reference(const Subject& subject, Problem problem, const Settings& settings,
            const std::string& known_domain = "");

  const Subject& subject() const { return subject_; }
  const Signature& signature() const { return signature_; }
  const std::vector<Output>& outputs() const { return outputs_; }
  const ArgumentSource& source() const { return source_; }
  const Miniature& miniature() const { return miniature_; }

  bool is_random() const { return random_; }
  bool returns_alias() const { return returns_alias_; }
  bool updates(Role role) const;
  bool is_buffer(size_t result) const;  // the updated value of a parameter

  // The coarsest of the arguments' and the products' types. A result may be coarser still.
  Arithmetic arithmetic() const { return arithmetic_; }
  // Whether it has float32 data beside 16-bit data, as an optimiser's weights, which no product rounds.
  bool keeps_fp32_apart() const { return keeps_fp32_apart_; }
  bool has_fp16() const { return has_fp16_; }  // and so its narrow range

  // How many input elements one output element depends on: the length of the longest sum, near enough.
  double fan_in() const { return fan_in_; }
  bool is_pointwise() const { return fan_in_ <= 1; }

  // A problem that cannot be cut counts as one row, of which nothing is batched.
  bool is_batched() const { return axis_.has_value(); }
  int64_t rows() const { return axis_ ? axis_->rows : 1; }
  int64_t rows_of(const Tensors& values) const;
  int64_t row_elements() const;  // of inputs and outputs
  int64_t slice_rows() const;    // that the oracle takes at once
  bool value_is_batched(size_t index) const;
  bool result_is_batched(size_t index) const;  // otherwise it is whole, or a gradient summed over the rows
  Tensors slice(const Tensors& values, Rows rows) const;
  const Problem& problem() const { return problem_; }
  Problem problem_with(int64_t rows) const;

  // "the output", "the updated cache", "the gradient of weight".
  std::string result_name(size_t index) const;

  // Throws ReferenceFailure if the reference would raise or assert on these values, and that would be fatal.
  void screen(const Tensors& values);

  // The same where an edge makes it refuse the last rows, or write two values to one place.
  void screen_edge(const Tensors& values, const std::function<Tensors()>& without_edge);

  // On any number of rows. A gradient that is absent comes back as zeros. Both throw ReferenceFailure.
  Tensors run(const Tensors& values) { return run_as(Use::reference, values); }
  Tensors run_exactly(const Tensors& values);  // on values in float64, or for coarse questions in float32

  // Whether float32 values serve for run_exactly.
  bool has_plain_oracle() const { return oracle_ == Use::oracle; }

 private:
  enum class Use { reference, oracle, models_oracle };

  Tensors call(Use use, const Tensors& values);
  Tensors run_as(Use use, const Tensors& values);
  Tensors probe_arguments(int64_t rows) const;
  bool rows_are_independent();
  bool repeated_rows_stay_apart(double outputs_in_a_row);
  void find_batch_axis();
  void probe_behaviour();
  void probe_oracle();
  void probe_fan_in();
  void find_arithmetic();

  const Subject& subject_;
  Problem problem_;
  uint64_t seed_;
  ArgumentSource source_;
  Miniature miniature_;
  Signature signature_;
  std::optional<BatchAxis> axis_;
  std::map<std::pair<int64_t, bool>, Forward> prepared_;  // by rows, and whether it is the model's oracle
  Use oracle_ = Use::oracle;
  std::vector<Output> outputs_;
  Arithmetic arithmetic_ = Arithmetic::fp64;
  bool keeps_fp32_apart_ = false;
  bool has_fp16_ = false;
  bool random_ = false;
  bool returns_alias_ = false;
  double fan_in_ = 1;
};

}  // namespace fusebench::check
