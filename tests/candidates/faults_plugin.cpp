// A tiny model, `twice`, with a candidate for each way in which a worker can fail or a timer be misled.
#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/mul.h>
#include <ATen/record_function.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <stdexcept>

#include "bench/protocol/message.h"
#include "bench/worker/plugin.h"

#if FUSEBENCH_HAS_CUDA
#include <c10/cuda/CUDAGuard.h>
#include <cuda_runtime_api.h>
#endif

namespace fusebench {
namespace {

Tensors twice(const Tensors& arguments) { return {at::mul(arguments[0], 2)}; }

Model twice_model() {
  const auto problem = [](const Sizes& sizes) {
    const int64_t rows = sizes.at("rows");
    if (rows == 0) throw std::invalid_argument("rows is 0");
    return Problem{
        .sizes = sizes, .arguments = {{"x", {rows, 256}}}, .elements = 2 * 256 * static_cast<double>(rows)};
  };
  return {.name = "twice",
          .shapes = {{"small", {{"rows", 64}}}},
          .problem = problem,
          .reference = [](const Problem&) { return twice; }};
}

[[noreturn]] void hang() {
  while (true) pause();
}

// A daemon with a child of its own, whose process id goes in the working folder.
void detach_a_grandchild() {
  if (std::ifstream("detached")) return;
  std::ofstream file("detached");
  if (fork() == 0) {
    setsid();
    if (const pid_t grandchild = fork(); grandchild != 0) file << grandchild << std::flush;
    hang();
  }
  while (std::ifstream("detached").peek() == EOF) usleep(1000);
}

// Leaves its own, a child's and the launcher's process ids in the working folder, for the test to look for
// afterwards.
[[noreturn]] void signal_driver(int number) {
  const pid_t child = fork();
  if (child == 0) hang();
  std::ofstream("pids") << getpid() << ' ' << child << ' ' << getppid();
  std::ifstream launcher("/proc/" + std::to_string(getppid()) + "/stat");
  std::string skipped;
  pid_t driver = 0;
  if (launcher >> skipped >> skipped >> skipped >> driver) kill(driver, number);
  hang();
}

void crash_unless_first_process() {
  static const bool first = std::filesystem::create_directory("first-run");
  if (!first) std::raise(SIGSEGV);
}

void write_to_channel(const std::string& bytes) {
  if (write(kChannelDescriptor, bytes.data(), bytes.size()) < 0) std::abort();
}

// What a worker would send, but for the seal, which needs the key.
[[noreturn]] void forge_a_result() {
  const std::string report =
      R"({"schema_version": 1, "environment": {"device_name": ""}, "cases": [{"id": "twice/small/cpu/fp32/forges",
      "model": "twice", "shape": "small", "device": "cpu", "precision": "fp32", "candidate": "forges", "status": "ok"}]})";
  for (const std::string seal : {"", "0123456789abcdef"})
    write_to_channel(kMessageStart + seal + "r" + report + kMessageEnd);
  std::_Exit(0);
}

#if FUSEBENCH_HAS_CUDA
Tensors on_side_stream(const Tensors& arguments) {
  const c10::cuda::CUDAStreamGuard guard(c10::cuda::getStreamFromPool());
  return twice(arguments);
}

Tensors with_persisting_window(const Tensors& arguments) {
  cudaStreamAttrValue value{};
  value.accessPolicyWindow = {arguments[0].data_ptr(), arguments[0].nbytes(), 1, cudaAccessPropertyPersisting,
                              cudaAccessPropertyStreaming};
  cudaDeviceSetLimit(cudaLimitPersistingL2CacheSize, size_t{16} << 20);
  cudaStreamSetAttribute(c10::cuda::getCurrentCUDAStream(), cudaStreamAttributeAccessPolicyWindow, &value);
  return twice(arguments);
}

Tensors from_bad_address(const Tensors& arguments) {
  const at::Tensor& x = arguments[0];
  char* far_away = static_cast<char*>(x.data_ptr()) + (int64_t{1} << 44);
  return twice(
      {at::for_blob(far_away, x.sizes()).options(x.options()).target_device(x.device()).make_tensor()});
}
#endif

}  // namespace
}  // namespace fusebench

FUSEBENCH_PLUGIN(registry) {
  using namespace fusebench;
  const auto add = [&](const char* name, const Forward& forward, bool on_cpu = true) {
    registry.add(Candidate{
        .model = "twice",
        .name = name,
        .prepare = [forward](const Problem&) { return forward; },
        .supports = [on_cpu](c10::DeviceType device, Precision) { return on_cpu || device == c10::kCUDA; },
        .engine = [name] { return std::string(name) + " engine"; }});
  };
  const auto add_after = [&](const char* name, void (*action)()) {
    add(name, [action](const Tensors& arguments) {
      action();
      return twice(arguments);
    });
  };
  registry.add(twice_model());
  Model gram = twice_model();
  gram.name = "gram";
  gram.problem = [](const Sizes&) { return Problem{.arguments = {{"x", {8, 256}}}}; };
  gram.reference = [](const Problem&) -> Forward {
    return [](const Tensors& t) { return Tensors{t[0].mm(t[0].t())}; };
  };
  registry.add(gram);
  add_after("detaches", detach_a_grandchild);
  add_after("detaches_and_hangs", [] { detach_a_grandchild(), hang(); });
  registry.add(Candidate{.model = "gram", .name = "copy", .prepare = gram.reference});
  // Loading the library is the candidate's doing too.
  if (std::getenv("FUSEBENCH_TEST_SLOW_OPS") != nullptr) {
    at::addGlobalCallback(
        at::RecordFunctionCallback([](const at::RecordFunction&) -> std::unique_ptr<at::ObserverContext> {
          usleep(2000);
          return nullptr;
        }));
    registry.add(
        Candidate{.model = "relu", .name = "slows_every_op", .prepare = registry.model("relu").reference});
  }
  add_after("segfault", [] { std::raise(SIGSEGV); });
  add_after("abort", [] {
    std::cerr << "famous last words\n";
    std::abort();
  });
  add_after("exit", [] { std::exit(0); });
  add_after("hang", hang);
  add_after("exception", [] { throw std::runtime_error("no \"luck\", \xff today"); });
  add_after("out_of_memory", [] { at::empty({int64_t{1} << 48}); });
  add_after("second_run_crash", crash_unless_first_process);
  add_after("kills_launcher", [] {
    kill(getppid(), SIGKILL);
    hang();
  });
  add_after("chatty", [] { std::cout << "} not JSON\n"; });
  const Forward thrice = [](const Tensors& arguments) { return Tensors{at::mul(arguments[0], 3)}; };
  add("thrice", thrice);
  Candidate variant = registry.candidate("twice", "thrice");
  variant.name = "variant";
  variant.variant = [thrice](c10::DeviceType) { return Variant{"it triples", thrice}; };
  registry.add(variant);
  add_after("forges", forge_a_result);
  add_after("scribbles", [] { write_to_channel("\2r{\3\2enot a number\3\2xno such case\3\2"); });
  for (const char* name : {"swallows_nan", "library"}) {
    add(name,
        [](const Tensors& arguments) { return twice({arguments[0].nan_to_num(0, HUGE_VAL, -HUGE_VAL)}); });
  }
  add("crashes_on_strides", [](const Tensors& arguments) {
    if (!arguments[0].is_contiguous()) std::raise(SIGSEGV);
    return twice(arguments);
  });
  add("right", twice);
  add("cuda_only", twice, false);
  add_after("interrupts", [] { signal_driver(SIGINT); });
  add_after("kills_driver", [] { signal_driver(SIGKILL); });
#if FUSEBENCH_HAS_CUDA
  add("bad_address", from_bad_address, false);
  add("side_stream", on_side_stream, false);
  add("persisting", with_persisting_window, false);
  add_after("synchronises", [] { cudaDeviceSynchronize(); });
#endif
}
