// output = tail(layer(x, weight)) through the streaming engine, for any linear layer or convolution.
#pragma once

#include "kernels/cuda/kernel_names.h"
#include "kernels/cuda/launch.h"
#include "kernels/cuda/sm90_product_layout.h"

namespace fusebench::cuda::sm90 {

struct Product {
  ProductPlan plan;
  const void* x;
  const void* weight;  // Its element for the first tap.
  void* output;
  char* scratch;  // As scratch_layout() has it.
  Finish finish;
};

// Writes what the plan packs to the scratch memory. Returns whether it launched anything.
bool pack_operands(const Product& product, const Target& target);

// That, and the product. Its kernel is always compiled at run time.
void run(const Product& product, const Target& target);

}  // namespace fusebench::cuda::sm90
