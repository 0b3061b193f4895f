// What an ATen call tells of the reference that makes it.
#pragma once

#include <array>

#include "bench/check/oracle/trace.h"

namespace fusebench::check {

inline constexpr std::array kSentinelNames{"ignore_index", "padding_idx"};

bool is_cudnn_op(const c10::FunctionSchema& op);
bool is_product(const c10::FunctionSchema& op);
bool sums_exponentials(const c10::FunctionSchema& op);
bool takes_a_sentinel(const c10::FunctionSchema& op);

// On CUDA, where device-side assertions guard probabilities and indices.
bool asserts_on_reals(const c10::FunctionSchema& op);
bool may_assert(const OpCall& call);

// Whether its derivative may jump.
bool may_have_a_kink(const OpCall& call);

}  // namespace fusebench::check
