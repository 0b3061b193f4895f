#pragma once

#include <gmock/gmock.h>

#include "tests/check/verdicts.h"

namespace fusebench::check {

// Tests that run on the CPU and on a GPU. Parameter 0 is the kind of device.
template <class... Rest>
class OnDevice : public testing::TestWithParam<std::tuple<c10::DeviceType, Rest...>> {
 protected:
  void SetUp() override {
    if (device().is_cuda() && usable_devices().size() == 1) GTEST_SKIP() << "no usable GPU";
  }

  static c10::Device device() {
    const c10::DeviceType type = std::get<0>(OnDevice::GetParam());
    return type == c10::kCUDA ? c10::Device(type, 0) : c10::Device(type);
  }
};

inline auto both_devices() { return testing::Values(c10::kCPU, c10::kCUDA); }

// Names an instance for its device, and then for what `rest` makes of its parameters.
inline auto named(auto rest) {
  return [rest](const auto& info) {
    return c10::DeviceTypeName(std::get<0>(info.param), true) + rest(info.param);
  };
}

inline auto named() {
  return named([](const auto& /*parameters*/) { return ""; });
}

}  // namespace fusebench::check
