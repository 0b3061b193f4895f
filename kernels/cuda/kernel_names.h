// The kernels that are compiled at run time, each named as an instance of a template in our headers.
#pragma once

#include <string>

#include "kernels/cuda/matrix_sink.h"
#include "kernels/cuda/sm90_box_plan.h"
#include "kernels/cuda/sm90_conv_plan.h"
#include "kernels/cuda/sm90_product_plan.h"
#include "kernels/cuda/sweep.h"
#include "kernels/epilogue/tail.h"

namespace fusebench::cuda {

struct KernelName {
  const char* header;
  std::string instance;
};

struct SinkCall {
  const MatrixSink& sink;
  const KernelName& kernel;  // of the engine with that sink
  Addresses addresses;       // of the sink's buffers
};

// What an engine does with its sums: it adds the bias, and runs the chain or else a general tail or a sink.
struct Finish {
  epilogue::Epilogue epilogue;
  // Its first input stands for the sums, and it has one output. It needs `specialise`.
  const epilogue::TailPass* tail = nullptr;
  const SinkCall* sink = nullptr;  // For a linear layer. So does this.
  bool specialise = false;
  bool is_summed = false;  // as for a region
};

KernelName tail_pass_kernel(const epilogue::TailPass& pass);
KernelName split_gemm_kernel(const Finish& finish);
KernelName split_gemm_sink_kernel(const MatrixSink& sink);
KernelName product_kernel(const sm90::ProductPlan& plan, const Finish& finish);
KernelName product_sink_kernel(const sm90::ProductPlan& plan, const MatrixSink& sink);
KernelName convolution_kernel(sm90::Products products, const sm90::ConvPlan& plan, const Finish& finish);
KernelName direct_kernel(const sm90::ProductShape& shape, const Finish& finish);
KernelName box_kernel(const sm90::BoxPlan& plan, const sm90::BoxSink& sink);
KernelName sweep_kernel(const SweepLaunch& sweep);

}  // namespace fusebench::cuda
