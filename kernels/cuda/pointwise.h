// One pass over memory with an epilogue or its derivative, for any GPU from sm_75 on.
#pragma once

#include "kernels/cuda/launch.h"
#include "kernels/epilogue/tail.h"

namespace fusebench::cuda {

void run_pass(const epilogue::ForwardPass& pass, cudaStream_t stream);

void run_pass(const epilogue::TailPass& pass, bool specialise, cudaStream_t stream);

int64_t partial_sum_rows(const epilogue::BackwardPass& pass);
void run_pass(const epilogue::BackwardPass& pass, cudaStream_t stream);

// Writes the transpose of a dense rows x columns matrix, as rows `output_stride` apart, padded with zeros.
void transpose(const float* input, int64_t rows, int64_t columns, float* output, int64_t output_stride,
               cudaStream_t stream);

}  // namespace fusebench::cuda
