#pragma once

#include "bench/timing/device.h"

namespace fusebench::timing {

// Puts the device's cache in the same state before every call, whatever ran last.
// On a CPU this also wakes the thread pool, so that neither side pays for that.
class CacheState {
 public:
  // A warm cache holds as much of `arguments` as fits; a cold one holds none of them.
  CacheState(const Device& device, bool cold, const Tensors& arguments);

  void restore() const;

 private:
  Tensors contents_;
};

}  // namespace fusebench::timing
