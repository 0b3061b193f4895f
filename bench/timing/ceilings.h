// What the device can do: as measured now, and as rated.
#pragma once

#include <optional>
#include <string>

#include "bench/timing/device.h"

namespace fusebench::timing {

// Times a copy that moves as many bytes as `work`, with the same timer and cache as the case, and, if the
// work has any flops, a library matrix product.
Rates measure_ceilings(Device& device, const Work& work, Precision precision, bool cold);

// Why `work` cannot have been done in `ms`, if the rated peaks rule that out.
std::optional<std::string> beyond_rated_peaks(const Work& work, double ms, const Rates& rated,
                                              int64_t cache_bytes);

}  // namespace fusebench::timing
