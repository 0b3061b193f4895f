// Calling the fusebench::<model> ops from C++.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>

#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace fusebench::ops {

// An op's arguments other than tensors, by the names in its schema. Those left out keep their defaults.
using Options = std::map<std::string, c10::IValue>;

// Takes the op's tensors in schema order: x, then for a layer its weight and bias, then the epilogue's
// parameter.
using BoundOp = std::function<at::Tensor(at::TensorList)>;

// Looks up fusebench::<name> once; calls then go through the dispatcher, autograd included.
// Throws if there is no such op or option.
BoundOp bind(const std::string& name, const Options& options = {});

// The engine that computed this thread's latest forward call, or "" before the first.
std::string_view last_engine();

}  // namespace fusebench::ops
