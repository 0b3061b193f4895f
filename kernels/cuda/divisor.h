#pragma once

#include "kernels/epilogue/math.h"

namespace fusebench::cuda {

// Division by a number that the host knows, for dividends below 2^31.
struct Divisor {
  int value = 1;
  uint32_t multiplier = 1, shift = 0;

  Divisor() = default;
  explicit Divisor(int divisor) : value(divisor) {
    while ((int64_t{1} << shift) < divisor) ++shift;
    multiplier = static_cast<uint32_t>((((uint64_t{1} << shift) - divisor) << 32U) / divisor + 1);
  }

  // Leaves the quotient in `number`, and returns the remainder.
  FUSEBENCH_INLINE int take_from(int& number) const {
    const auto whole = static_cast<uint32_t>(number);
    number = static_cast<int>((static_cast<uint32_t>(uint64_t{whole} * multiplier >> 32U) + whole) >> shift);
    return static_cast<int>(whole) - number * value;
  }
};

}  // namespace fusebench::cuda
