// The models and candidates that a process knows. Built-in ones and plug-ins are added in the same way.
#pragma once

#include <deque>
#include <string>

#include "bench/models/model.h"

namespace fusebench {

class Registry {
 public:
  // Both throw std::invalid_argument for a duplicate name, a name that cannot be part of a case id, a missing
  // function, or a candidate whose model has not been added.
  void add(Model model);
  void add(Candidate candidate);

  // In the order in which they were added. References to them stay valid.
  const std::deque<Model>& models() const { return models_; }
  const std::deque<Candidate>& candidates() const { return candidates_; }

  // Both throw std::invalid_argument if there is none.
  const Model& model(const std::string& name) const;
  const Candidate& candidate(const std::string& model, const std::string& name) const;

 private:
  std::deque<Model> models_;
  std::deque<Candidate> candidates_;
};

// Has the signature of a plug-in's entry point.
void register_builtins(Registry& registry);

// The candidates `library`: libtorch's own fused call, for the built-in models that have one.
void register_library_candidates(Registry& registry);

// The candidate `reference`: the model's reference itself, whose speedup shows the timer's bias.
Candidate reference_candidate(const Model& model);

}  // namespace fusebench
