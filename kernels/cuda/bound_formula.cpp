#include "kernels/cuda/bound_formula.h"

#include <algorithm>

namespace fusebench::cuda {

StridedTensor BoundTensor::at(Addresses addresses) const {
  StridedTensor tensor{.data = addresses[buffer]};
  std::ranges::copy(strides, tensor.strides);
  return tensor;
}

void BoundFormula::fill(FormulaOperands& operands, Addresses addresses) const {
  for (size_t i = 0; i < reads.size(); ++i) operands.reads[i] = reads[i].at(addresses);
  for (size_t i = 0; i < expression.steps.size(); ++i) {
    operands.constants[i][0] = static_cast<float>(expression.steps[i].a);
    operands.constants[i][1] = static_cast<float>(expression.steps[i].b);
  }
}

void BoundFormula::fill(FormulaArguments& arguments, Addresses addresses) const {
  fill(static_cast<FormulaOperands&>(arguments), addresses);
  for (size_t i = 0; i < writes.size(); ++i) arguments.writes[i] = writes[i].at(addresses);
}

void BoundOutlet::fill(OutletArguments& arguments, Addresses addresses) const {
  if (states) arguments.states = states->at(addresses);
  after.fill(arguments.after, addresses);
  arguments.epsilon = static_cast<float>(epsilon);
}

}  // namespace fusebench::cuda
