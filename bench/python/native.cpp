// The C++ worker as a Python module. Its checker and timer call back into a fusebench_host.host.Host.
#include <ATen/ThreadLocalState.h>
#include <ATen/record_function.h>
#include <c10/core/GradMode.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>
#include <torch/csrc/utils/pybind.h>

#include <map>
#include <stdexcept>

#include "bench/check/subject.h"
#include "bench/python/planning.h"
#include "bench/worker/machine.h"
#include "bench/worker/worker.h"

namespace fusebench::worker {
namespace {

namespace py = pybind11;

// The worker runs without the interpreter's lock, as autograd requires. This takes the lock for `action`, and
// has the host turn a Python exception into words.
auto in_python(py::handle host, auto action) {
  const py::gil_scoped_acquire lock;
  try {
    return action();
  } catch (const py::error_already_set& error) {
    const py::tuple explained =
        host.attr("explain")(error.value(), error.trace() ? error.trace() : py::none());
    const auto text = explained[1].cast<std::string>();
    if (explained[0].cast<bool>()) throw check::Uncheckable(text);
    throw std::runtime_error(text);
  }
}

// `make` returns a Python function, for which None stands for a result that is no tensor. Whatever `make`
// leaves switched on in this thread, such as autocast or a dispatch mode, holds during that function's calls
// alone. Neither is ever released, which would need the lock.
Forward to_forward(py::handle host, auto make) {
  const at::ThreadLocalStateGuard restore{at::ThreadLocalState()};
  const py::handle call = in_python(host, [&] { return make().release(); });
  return [host, call, state = new at::ThreadLocalState](const Tensors& arguments) {
    const bool needs_gradients = c10::GradMode::is_enabled();
    // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): the guard below overwrites the original
    const at::RecordFunctionTLS callers_observers = at::get_record_function_tls_();
    const auto callers_debug_info = c10::ThreadLocalDebugInfo::current();
    const at::ThreadLocalStateGuard its_own(*state);
    at::set_record_function_tls_(callers_observers);
    const c10::DebugInfoGuard profiler(callers_debug_info);
    c10::GradMode::set_enabled(needs_gradients);
    return in_python(host, [&] {
      Tensors outputs;
      const py::list results = call(arguments);
      for (const py::handle result : results) {
        outputs.push_back(result.is_none() ? at::Tensor() : result.cast<at::Tensor>());
      }
      return outputs;
    });
  };
}

TensorSpec to_spec(py::handle argument) {
  TensorSpec spec{.name = argument.attr("name").cast<std::string>(),
                  .role = argument.attr("is_input").cast<bool>() ? Role::input : Role::parameter,
                  .value = argument.attr("value").cast<at::Tensor>(),
                  .fixed = argument.attr("fixed").cast<bool>()};
  if (const auto range = argument.attr("range").cast<std::optional<std::pair<double, double>>>())
    spec.range = {range->first, range->second};
  return spec;
}

// The host keeps `described` alive.
Problem to_problem(py::handle host, py::handle described) {
  Problem problem{.flops = described.attr("flops").cast<double>(),
                  .elements = described.attr("elements").cast<double>(),
                  .bytes = described.attr("bytes").cast<double>()};
  for (const py::handle argument : py::list(described.attr("described")))
    problem.arguments.push_back(to_spec(argument));
  // What the problem's own functions raise is no fault of the candidate's.
  const auto ask = [host, described](const char* method, const auto&... arguments) {
    return host.attr("ask_problem")(described.attr(method), arguments...);
  };
  problem.draw_inputs = [host, ask](uint64_t seed) {
    return in_python(host, [&] { return ask("draw", seed).cast<Tensors>(); });
  };
  for (const auto& [name, inputs] : py::dict(described.attr("trials")))
    problem.trials.push_back({name.cast<std::string>(), inputs.cast<Tensors>()});
  for (const auto& entry : py::dict(described.attr("comparisons"))) {
    const auto output = entry.first.cast<size_t>();
    problem.comparisons[output] = [host, ask, output](const Tensors& arguments, const at::Tensor& expected,
                                                      const at::Tensor& got) {
      return in_python(host, [&] {
        return ask("objection", output, arguments, expected, got).cast<std::optional<std::string>>();
      });
    };
  }
  return problem;
}

void add_problem_file(py::handle host, Registry& registry, const Options& options) {
  // A path need not be UTF-8.
  const std::vector<py::bytes> given(options.candidates.begin(), options.candidates.end());
  const py::object file =
      host.attr("open_problem")(py::bytes(options.problem), given, py::bytes(options.baseline));
  Shape shape{.name = file.attr("shape").cast<std::string>()};
  for (const py::handle size : file.attr("sizes")) shape.sizes[size.cast<std::string>()] = 0;
  const auto name = file.attr("name").cast<std::string>();
  registry.add(Model{
      .name = name,
      .shapes = {shape},
      .cuda_precision = file.attr("uses_cudnn").cast<bool>() ? Precision::tf32 : Precision::fp32,
      .problem =
          [host](const Sizes&) {
            return in_python(host, [&] { return to_problem(host, host.attr("problem")()); });
          },
      .reference =
          [host](const Problem&) { return to_forward(host, [&] { return host.attr("reference")(); }); },
      .oracle = [host](const Problem&) { return to_forward(host, [&] { return host.attr("oracle")(); }); }});
  // A worker has one case, and its candidate takes every size.
  const auto prepare = [host, loaded = std::make_shared<Forward>()](const Problem&) {
    if (!*loaded) *loaded = to_forward(host, [&] { return host.attr("candidate")(); });
    return *loaded;
  };
  const py::object candidates = host.attr("candidates");
  for (const py::handle candidate : candidates) {
    registry.add(Candidate{
        .model = name,
        .name = candidate.cast<std::string>(),
        .prepare = prepare,
        .undo_changes = [host] { in_python(host, [&] { host.attr("undo_changes")(); }); },
        .plan = [host] { return in_python(host, [&] { return host.attr("plan")().cast<std::string>(); }); }});
  }
}

Candidate compiled_reference(py::handle host, const Model& model, const char* method) {
  const auto prepare = [host, &model, method](const Problem& problem) {
    return to_forward(host, [&] { return host.attr(method)(py::cpp_function(model.reference(problem))); });
  };
  return {.model = model.name, .name = std::string(kTorchCompile), .prepare = prepare};
}

Candidate baseline_for(py::handle host, const Model& model) {
  if (in_python(host, [&] { return host.attr("file").is_none(); }))
    return compiled_reference(host, model, "compiled_baseline");
  return {
      .prepare = [host](const Problem&) { return to_forward(host, [&] { return host.attr("baseline")(); }); },
      .undo_changes = [host] { in_python(host, [&] { host.attr("undo_changes")(); }); }};
}

std::vector<KernelTime> profile(py::handle host, const std::function<void()>& call) {
  return in_python(host, [&] {
    // Autograd's threads need the lock.
    const py::cpp_function unlocked(call, py::call_guard<py::gil_scoped_release>());
    std::vector<KernelTime> kernels;
    for (const py::handle kernel : py::list(host.attr("profile")(unlocked))) {
      kernels.push_back({kernel.attr("name").cast<std::string>(), kernel.attr("ms").cast<double>(),
                         kernel.attr("launches").cast<int64_t>(), kernel.attr("library").cast<bool>()});
    }
    return kernels;
  });
}

void end_case(py::handle host, CaseResult& result) {
  result.mode = host.attr("mode").cast<std::string>();
  for (const auto& [check, message] : host.attr("notes").cast<std::map<std::string, std::string>>())
    result.notes.push_back({.check = check, .message = message});
  const auto misarranged = host.attr("misarranged").cast<std::string>();
  for (Finding& finding : result.findings) {
    if (finding.check == "output" && !misarranged.empty()) finding.message = misarranged;
  }
  const bool has_wrong_values = result.status == Status::wrong && result.findings.front().index.has_value() &&
                                result.grade != Grade::correct;
  const auto hint = host.attr("hint").cast<std::string>();
  if (has_wrong_values && !hint.empty()) result.notes.push_back({.check = "parameters", .message = hint});
  // A difference in values proves nothing if the two models may have had different parameters.
  const auto doubt = host.attr("doubt").cast<std::string>();
  if (doubt.empty()) return;
  if (has_wrong_values) {
    result.status = Status::error;
    result.grade.reset();
  }
  std::vector<Finding>& list = has_wrong_values ? result.findings : result.notes;
  list.insert(list.begin(), {.check = "parameters", .message = doubt});
}

Host hooks_of(py::handle host) {
  const auto add_to = [host](Registry& registry, const Options& options, Channel& channel) {
    in_python(host, [&] {
      host.attr("connect")(
          py::cpp_function([&channel](const std::string& what) { channel.send(Message::compiling, what); }),
          py::cpp_function([&channel] { channel.resume(); }), options.seed);
      if (!options.problem.empty()) return add_problem_file(host, registry, options);
      if (!options.has_candidate(kTorchCompile)) return;
      for (const Model& model : registry.models())
        registry.add(compiled_reference(host, model, "compiled_builtin"));
    });
  };
  const auto begin_case = [host](const CaseSpec& spec) {
    in_python(host, [&] { host.attr("begin_case")(spec.device, spec.precision, spec.set, spec.candidate); });
  };
  const auto fork = [host](const Options& options) {
    const auto candidate = part_of(options.case_id, IdPart::candidate);
    const bool compiles =
        candidate == kTorchCompile || candidate == kFused || options.baseline == kTorchCompile;
    return in_python(host, [&] {
      return host.attr("fork")(!options.case_id.empty(), compiles, options.standbys > 0).cast<pid_t>();
    });
  };
  return {.fork = fork,
          .warm_up = [host] { in_python(host, [&] { host.attr("warm_up")(); }); },
          .add_to = add_to,
          .begin_case = begin_case,
          .baseline = [host](const Model& model) { return baseline_for(host, model); },
          .profile = [host](const std::function<void()>& call) { return profile(host, call); },
          .why_library_only =
              [host] {
                return in_python(host, [&] { return host.attr("why_library_only")().cast<std::string>(); });
              },
          .end_case = [host](CaseResult& result) { in_python(host, [&] { end_case(host, result); }); }};
}

template <auto entry>
auto with_host(const std::vector<std::string>& arguments, py::handle host) {
  const Host hooks = hooks_of(host);
  const py::gil_scoped_release unlocked;
  return entry(arguments, hooks);
}

}  // namespace
}  // namespace fusebench::worker

PYBIND11_MODULE(native, module) {
  using fusebench::worker::with_host;
  fusebench::worker::define_planning(module);
  module.def("run", &with_host<fusebench::worker::run_worker>);
  module.def("run_here", &with_host<fusebench::worker::run_here>);
  module.def("why_no_cuda", &fusebench::worker::why_no_cuda);
  module.def("host_bytes_left", [] { return fusebench::worker::bytes_left(c10::kCPU); });
  module.def("require_memory", [](const std::string& device, double bytes) {
    fusebench::worker::require_memory(c10::Device(device), bytes);
  });
}
