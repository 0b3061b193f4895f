// The checks, by the names that --checks takes and that findings carry. Needs no libtorch.
#pragma once

#include <array>
#include <string_view>

namespace fusebench::check {

struct CheckName {
  std::string_view name;
  std::string_view summary;
};

inline constexpr auto kChecks = std::to_array<CheckName>({
    {"output", "the results are tensors of the reference's sizes, dtype and device (always runs)"},
    {"own", "accuracy on the model's own inputs, at the timed size"},
    {"signed", "accuracy on signed inputs, at the timed size"},
    {"large", "accuracy on large inputs"},
    {"tiny", "accuracy on tiny inputs"},
    {"wide", "accuracy on inputs that span many orders of magnitude"},
    {"boundary", "accuracy on round values, where thresholds lie, and on their neighbours"},
    {"nonfinite", "NaN, infinities and signed zeros"},
    {"ragged", "sizes that fit no tile"},
    {"layout", "non-contiguous, channels-last and unaligned inputs"},
    {"unwritten", "no output element is left as the allocator gave it"},
    {"bounds", "nothing is written outside an allocation"},
    {"mutation", "inputs and parameters are left unchanged"},
    {"alias", "no output shares memory with an argument"},
    {"overwritten", "a later call leaves an earlier output alone"},
    {"cached", "nothing derived from values survives from one call to the next"},
    {"stream", "the work is ordered with the current CUDA stream"},
    {"gradient", "gradients of every floating argument (--pass=backward)"},
    {"timed", "outputs of the timed calls, and one more call after them"},
});

}  // namespace fusebench::check
