#include "kernels/cuda/specialise.h"

#include <map>
#include <mutex>
#include <unordered_map>

#include "kernels/cuda/compiler.h"
#include "kernels/cuda/driver.h"

namespace fusebench::cuda {
namespace {

CUfunction load_function(const KernelName& name, int device, bool needs_shared_memory) {
  static auto* const load_module = from_driver<decltype(cuModuleLoadData)>("cuModuleLoadData");
  static auto* const get_function = from_driver<decltype(cuModuleGetFunction)>("cuModuleGetFunction");
  static auto* const set_attribute = from_driver<decltype(cuFuncSetAttribute)>("cuFuncSetAttribute");
  const CompiledKernel kernel = compile_or_load(name, architecture_of(device), cache_folder());
  CUmodule module = nullptr;  // It stays loaded for as long as the process lives.
  CUfunction function = nullptr;
  check(load_module(&module, kernel.machine_code.data()), "loading a specialised kernel");
  check(get_function(&function, module, kernel.symbol.c_str()), "finding a specialised kernel");
  if (needs_shared_memory) {
    check(set_attribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, kHopperSharedBytes),
          "raising the shared-memory limit");
  }
  return function;
}

// Each kernel has a lock of its own, so that compiling one holds up no other.
CUfunction function_for(const KernelName& name, int device, bool needs_shared_memory) {
  struct Entry {
    std::mutex loading;
    CUfunction function = nullptr;
  };
  static std::mutex mutex;
  static std::map<int, std::unordered_map<std::string, Entry>> entries;
  std::unique_lock lock(mutex);
  Entry& entry = entries[device][name.instance];
  lock.unlock();
  const std::scoped_lock loading(entry.loading);
  if (entry.function == nullptr) entry.function = load_function(name, device, needs_shared_memory);
  return entry.function;
}

}  // namespace

void launch_specialised(const KernelName& name, const Launch& launch, const void* arguments) {
  const int device = use_current_device();
  static auto* const launch_kernel = from_driver<decltype(cuLaunchKernelEx)>("cuLaunchKernelEx");
  CUlaunchAttribute overlap{.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION};
  overlap.value.programmaticStreamSerializationAllowed = 1;
  const CUlaunchConfig config{.gridDimX = launch.grid.x,
                              .gridDimY = launch.grid.y,
                              .gridDimZ = 1,
                              .blockDimX = static_cast<unsigned>(launch.threads),
                              .blockDimY = 1,
                              .blockDimZ = 1,
                              .sharedMemBytes = static_cast<unsigned>(launch.shared_bytes),
                              .hStream = launch.stream,
                              .attrs = &overlap,
                              .numAttrs = launch.overlapped ? 1U : 0U};
  void* parameter = const_cast<void*>(arguments);
  check(launch_kernel(&config, function_for(name, device, launch.shared_bytes > 0), &parameter, nullptr),
        "launching a specialised kernel");
}

}  // namespace fusebench::cuda
