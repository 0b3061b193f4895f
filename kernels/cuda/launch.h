// Host-side helpers for launching kernels.
#pragma once

#include <cuda_runtime_api.h>

#include <stdexcept>
#include <string>

#include "kernels/cuda/sm90_products.h"

namespace fusebench::cuda {

// Where a kernel runs. The device must be the calling thread's current one.
struct Target {
  cudaStream_t stream;
  int multiprocessors;
};

inline void check(cudaError_t status, const char* what) {
  if (status != cudaSuccess) {
    throw std::runtime_error(std::string("fusebench: ") + what + ": " + cudaGetErrorString(status));
  }
}

inline void check_launch(const char* kernel) { check(cudaGetLastError(), kernel); }

// Unlike the runtime, the driver gives a new thread no context. Returns the device.
inline int use_current_device() {
  int device = 0;
  check(cudaGetDevice(&device), "finding the device");
  check(cudaSetDevice(device), "setting the device");
  return device;
}

inline int attribute_of(int device, cudaDeviceAttr which) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, which, device), "reading a device attribute");
  return value;
}

// Such as 90.
inline int architecture_of(int device) {
  return 10 * attribute_of(device, cudaDevAttrComputeCapabilityMajor) +
         attribute_of(device, cudaDevAttrComputeCapabilityMinor);
}

// Always asks for the most: the limit is shared by all threads, so a smaller one could undercut another
// launch.
template <class Kernel>
void allow_all_shared_memory(Kernel* kernel) {
  check(cudaFuncSetAttribute(reinterpret_cast<const void*>(kernel),
                             cudaFuncAttributeMaxDynamicSharedMemorySize, kHopperSharedBytes),
        "raising the shared-memory limit");
}

}  // namespace fusebench::cuda
