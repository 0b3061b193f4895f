// The precision of a case, which is always the same for the reference and the candidate.
#pragma once

#include <c10/core/ScalarType.h>

#include <string_view>

namespace fusebench {

enum class Precision { fp32, tf32, fp16, bf16 };

std::string_view name_of(Precision precision);

// Throws std::invalid_argument for a name other than the four above.
Precision parse_precision(std::string_view name);

// The type of the floating tensors: tf32 changes how float32 tensors are multiplied, not how they are stored.
c10::ScalarType dtype_of(Precision precision);

}  // namespace fusebench
