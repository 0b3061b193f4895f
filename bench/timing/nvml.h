// NVIDIA's management library, loaded at run time so that the program starts without a driver. It only reads.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "bench/timing/device.h"

namespace fusebench::timing {

// `reasons` is NVML's bit mask of what holds the clocks down.
Clocks describe_clocks(unsigned sm_mhz, unsigned memory_mhz, uint64_t reasons);

class Nvml {
 public:
  Nvml();

  // Empty where NVML is missing or will not say.
  std::string driver_version() const;
  std::optional<Clocks> clocks(const std::string& pci_bus_id) const;

 private:
  template <class... Arguments>
  bool call(const char* function, Arguments... arguments) const;

  std::shared_ptr<void> library_;
};

}  // namespace fusebench::timing
