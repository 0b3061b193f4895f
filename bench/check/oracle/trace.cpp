#include "bench/check/oracle/trace.h"

#include <ATen/record_function.h>
#include <c10/util/ScopeExit.h>

namespace fusebench::check {
namespace {

// The dispatcher's callbacks can carry no state.
thread_local const std::function<void(const OpCall&)>* current_watcher = nullptr;
thread_local int open_calls = 0;

struct PendingCall : at::ObserverContext {
  explicit PendingCall(OpCall call) : call(std::move(call)) {}
  OpCall call;
};

std::unique_ptr<at::ObserverContext> on_call(const at::RecordFunction& op) {
  auto schema = op.operator_schema();
  if (current_watcher == nullptr || !schema) return nullptr;
  return std::make_unique<PendingCall>(OpCall{.schema = std::move(*schema),
                                              .inputs = std::vector(op.inputs().begin(), op.inputs().end()),
                                              .is_outermost = open_calls++ == 0});
}

void on_return(const at::RecordFunction& op, at::ObserverContext* context) {
  if (context == nullptr) return;
  --open_calls;
  OpCall& call = static_cast<PendingCall*>(context)->call;
  call.outputs = op.outputs();
  (*current_watcher)(call);
}

}  // namespace

c10::IValue OpCall::argument(const std::string& name) const {
  const auto index = schema.argumentIndexWithName(name);
  return index && *index < std::ssize(inputs) ? inputs[*index] : c10::IValue();
}

void watch_calls(const std::function<void(const OpCall&)>& watcher, const std::function<void()>& action) {
  current_watcher = &watcher;
  const auto handle = at::addThreadLocalCallback(at::RecordFunctionCallback(on_call, on_return)
                                                     .needsInputs(true)
                                                     .needsOutputs(true)
                                                     .scopes({at::RecordScope::FUNCTION}));
  const auto stop = c10::make_scope_exit([handle] {
    at::removeCallback(handle);
    current_watcher = nullptr;
  });
  action();
}

std::vector<OpCall> trace_calls(bool (*wanted)(const c10::FunctionSchema&),
                                const std::function<void()>& action) {
  std::vector<OpCall> calls;
  watch_calls(
      [&](const OpCall& call) {
        if (wanted(call.schema)) calls.push_back(call);
      },
      action);
  return calls;
}

}  // namespace fusebench::check
