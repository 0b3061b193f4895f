// One threaded, vectorised pass over memory with an epilogue or its derivative.
#pragma once

#include "kernels/epilogue/pass.h"

namespace fusebench::cpu {

void run_pass(const epilogue::ForwardPass& pass);

int64_t partial_sum_rows(const epilogue::Extent& extent);
void run_pass(const epilogue::BackwardPass& pass);

}  // namespace fusebench::cpu
