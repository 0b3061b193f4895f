// The forward pass for a result too large for the caches. An ordinary store first reads the line that it
// overwrites; one that bypasses the caches does not, which saves a third of the traffic.
#pragma once

#include "kernels/epilogue/pass.h"

namespace fusebench::cpu {

// Computes the leading batches of the pass where that pays, and returns how many: often none.
int64_t stream_batches(const epilogue::ForwardPass& pass);

}  // namespace fusebench::cpu
