#pragma once

namespace fusebench::worker {

// Starts CUDA, and loads the kernels that checking and timing use. Does nothing without a usable GPU.
// Loading cuDNN too pays where many problems are to come.
void warm_up_gpu(bool with_convolutions);

}  // namespace fusebench::worker
