// Launching a kernel that is compiled when it is first needed.
#pragma once

#include "kernels/cuda/kernel_names.h"
#include "kernels/cuda/launch.h"

namespace fusebench::cuda {

struct Launch {
  dim3 grid;
  int threads;
  size_t shared_bytes = 0;
  cudaStream_t stream;
  bool overlapped = false;  // It may start before the stream's previous kernel ends.
};

// On the current device. `arguments` is the kernel's one parameter.
void launch_specialised(const KernelName& name, const Launch& launch, const void* arguments);

template <class EngineArguments>
void launch_with_sink(const SinkCall& call, const Launch& launch, const EngineArguments& engine) {
  WithSink<EngineArguments> arguments{engine};
  static_assert(sizeof(arguments) <= 4096, "more than every driver takes");
  call.sink.fill(arguments.sink, call.addresses);
  launch_specialised(call.kernel, launch, &arguments);
}

// With a kernel that was compiled ahead.
template <class Arguments>
void launch_prebuilt(void (*kernel)(Arguments), const Launch& launch, const Arguments& arguments) {
  if (launch.shared_bytes > 0) allow_all_shared_memory(kernel);
  cudaLaunchAttribute overlap{.id = cudaLaunchAttributeProgrammaticStreamSerialization};
  overlap.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{.gridDim = launch.grid,
                                  .blockDim = dim3(launch.threads),
                                  .dynamicSmemBytes = launch.shared_bytes,
                                  .stream = launch.stream,
                                  .attrs = &overlap,
                                  .numAttrs = launch.overlapped ? 1U : 0U};
  void* parameter = const_cast<Arguments*>(&arguments);
  check(cudaLaunchKernelExC(&config, reinterpret_cast<const void*>(kernel), &parameter),
        "launching an engine");
}

}  // namespace fusebench::cuda
