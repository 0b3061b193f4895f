// Recording a C++ function's graph from one real call.
#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <map>

#include "kernels/graph/graph.h"

namespace fusebench::graph {

using Tensors = std::vector<at::Tensor>;
using Function = std::function<Tensors(const Tensors&)>;

struct Recording {
  Graph graph;
  std::map<ValueId, at::Tensor> captured;  // The tensors that the function holds itself.
  bool has_gradients = false;              // Autograd records some of its calls.
  std::string obstacle;                    // If not empty, why the graph would not do for another call.
};

// What the call writes to its arguments and to captured tensors is taken back, as are its random draws. What
// it does other than through ATen is not seen.
Recording record(const Function& function, const Tensors& given);

// Whether this thread is within such a call.
bool is_recording();

}  // namespace fusebench::graph
