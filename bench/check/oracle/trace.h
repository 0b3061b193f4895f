// Seeing the ATen calls that a reference makes.
#pragma once

#include <ATen/core/function_schema.h>
#include <ATen/core/ivalue.h>

#include <functional>
#include <string_view>
#include <vector>

namespace fusebench::check {

struct OpCall {
  c10::FunctionSchema schema;
  std::vector<c10::IValue> inputs, outputs;
  bool is_outermost = true;  // no other op made it

  // None if the op has no such argument.
  c10::IValue argument(const std::string& name) const;
};

// Runs `action`, and shows `watcher` each of its calls on this thread as it returns, nested ones too. The
// watcher must call no op itself.
void watch_calls(const std::function<void(const OpCall&)>& watcher, const std::function<void()>& action);

// The same, but keeps and returns the calls of the ops that are `wanted`.
std::vector<OpCall> trace_calls(bool (*wanted)(const c10::FunctionSchema&),
                                const std::function<void()>& action);

}  // namespace fusebench::check
