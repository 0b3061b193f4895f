// Which engine computes a layer. Sizes alone decide, so it needs no GPU.
#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "kernels/cuda/direct_arguments.h"
#include "kernels/cuda/sm90_box_plan.h"
#include "kernels/cuda/sm90_conv_plan.h"
#include "kernels/plan/product_costs.h"

namespace fusebench::plan {

enum class Engine : int32_t {
  Auto,
  Library,
  Gemm,
  SplitGemm,
  Convolution,
  SplitConvolution,
  Box,
  Direct,
  Cudnn
};

std::string_view name_of(Engine engine);

// Throws std::invalid_argument, which lists the names.
Engine parse_engine(std::string_view name);

struct Gpu {
  int architecture = 0;  // Such as 90; 0 for a CPU.
  int multiprocessors = 0;
  bool specialises = false;  // Kernels can be compiled for it at run time.
};

// With neither shape, it is of a kind, a layout or a dtype that only the library takes.
struct LayerStep {
  std::optional<cuda::sm90::ProductShape> product;   // For all other engines.
  std::optional<cuda::sm90::ConvShape> convolution;  // For the engine that keeps its weights.
  cuda::sm90::Products products = cuda::sm90::Products::Split;
  bool is_linear = false;
  bool saves_a_pass = true;  // There is a tail, and an engine can run it.
  int tail_instructions = 0;
  bool suits_cudnn = false;  // Its fused call gives the right answer for the layer and its tail.
};

struct Choice {
  Engine engine = Engine::Library;
  std::optional<cuda::sm90::ProductPlan> product;
  std::optional<cuda::sm90::ConvPlan> convolution;
  std::shared_ptr<const cuda::sm90::BoxPlan> box;
  std::optional<cuda::direct::Plan> direct;
  double us = 0;  // Roughly.
};

// None if the box engine does not take the layer.
std::vector<cuda::sm90::BoxPlan> box_plans_for(const LayerStep& step, const Gpu& gpu);

// The ways to compute a linear layer in which its sums can go to a sink, and the time of one with that sink.
std::vector<Choice> hosts_of_sinks(const LayerStep& step, const Gpu& gpu, Engine wanted);
double us_with_sink(const Choice& host, const LayerStep& step, const TailWork& sink, const Gpu& gpu);

// Empty if the engine cannot give the right answer, however slowly.
std::optional<Choice> plan_for(Engine engine, const LayerStep& step, const Gpu& gpu);

// The fastest, for Engine::Auto. Throws std::invalid_argument if `wanted` does not support the step.
Choice choose_engine(const LayerStep& step, const Gpu& gpu, Engine wanted);

}  // namespace fusebench::plan
