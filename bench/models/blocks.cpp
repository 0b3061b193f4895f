#include "bench/models/blocks.h"

#include <ATen/ops/full.h>
#include <fmt/format.h>

#include <span>

#include "bench/models/layer_parts.h"

namespace fusebench {
namespace {

using Dimensions = std::vector<int64_t>;

std::span<const char* const> axis_names(const Block& block) {
  static constexpr std::array kNames{"depth", "height", "width"};
  return std::span(kNames).last(block.documented.image.size());
}

std::string size_name(const Block& block, const char* side) {
  return fmt::format("{}_{}", side, block.documented.image.empty() ? "features" : "channels");
}

Sizes named_sizes(const Block& block, const BlockSizes& sizes, int64_t groups) {
  Sizes all{{"batch", sizes.batch}, {size_name(block, "in"), sizes.in}};
  if (block.groups == 0) all[size_name(block, "out")] = sizes.out;
  if (block.groups > 0) all.insert({{"groups", groups}, {"group_size", sizes.out / groups}});
  for (size_t i = 0; i < sizes.image.size(); ++i) all[axis_names(block)[i]] = sizes.image[i];
  return all;
}

Sizes small_sizes(const Block& block) {
  const BlockSizes& full = block.documented;
  if (full.image.empty()) return named_sizes(block, {512, 1024, 1024}, 16);
  const bool grows = block.upsampling && block.upsampling->stride > 1;
  const int64_t side = full.image.size() == 2 ? 48 : 24;
  const int64_t in = std::min<int64_t>(full.in, full.image.size() == 2 && block.kernel < 5 ? 16 : 4);
  BlockSizes sizes{8, in, full.image.size() == 2 ? 32 : 16,
                   Dimensions(full.image.size(), grows ? side / 2 : side)};
  if (full.image.size() == 3) sizes.image[0] /= 2;
  return named_sizes(block, sizes, 4);
}

Sizes ragged_sizes(const Block& block) {
  const size_t rank = block.documented.image.size();
  if (rank == 0) return named_sizes(block, {131, 523, 267}, 3);
  return named_sizes(block, rank == 2 ? BlockSizes{3, 19, 27, {21, 37}} : BlockSizes{3, 5, 9, {7, 9, 13}}, 3);
}

Problem block_problem(const Block& block, const Sizes& sizes) {
  constexpr int64_t kMostSize = int64_t{1} << 30;
  for (const auto& [name, size] : sizes) {
    if (size > kMostSize)
      throw std::invalid_argument(
          fmt::format("{}: {} is {}, more than {}", block.name, name, size, kMostSize));
  }
  const int64_t in = sizes.at(size_name(block, "in"));
  const int64_t out =
      block.groups > 0 ? sizes.at("groups") * sizes.at("group_size") : sizes.at(size_name(block, "out"));
  const auto& up = block.upsampling;
  Dimensions x{sizes.at("batch"), in}, result{x[0], out}, weight{up ? in : out, up ? out : in};
  auto fan_in = static_cast<double>(weight[1]);  // as PyTorch takes it, transposed or not
  for (const char* axis : axis_names(block)) {
    x.push_back(sizes.at(axis));
    weight.push_back(block.kernel);
    fan_in *= static_cast<double>(block.kernel);
    result.push_back(up ? (x.back() - 1) * up->stride - 2 * up->padding + block.kernel + up->output_padding
                        : x.back() - block.kernel + 1);
    if (result.back() < 1)
      throw std::invalid_argument(
          fmt::format("{}: {} is {}, less than the kernel's {}", block.name, axis, x.back(), block.kernel));
  }
  Problem problem{.sizes = sizes, .arguments = {{"x", x}, initialised("weight", weight, fan_in)}};
  // Roughly, for the checker. The report's work comes from the graph.
  const Dimensions& image = up ? x : result;
  problem.flops =
      2 * static_cast<double>(x[0]) * product(Dimensions(image.begin() + 2, image.end())) * product(weight);
  if (block.weight) problem.arguments[1].distribution = *block.weight;
  if (block.bias) problem.arguments.push_back(initialised("bias", {out}, fan_in));
  for (const BlockParameters& parameters : block.parameters)
    std::ranges::move(parameters(result), std::back_inserter(problem.arguments));
  return problem;
}

std::vector<TensorSpec> gain_and_shift(const std::string& prefix, int64_t size) {
  return {{prefix + "gain", {size}, Role::parameter, constant(1)},
          {prefix + "shift", {size}, Role::parameter, constant(0)}};
}

}  // namespace

Model block_model(const Block& block) {
  return {.name = block.name,
          .shapes = {{"documented", named_sizes(block, block.documented, block.groups)},
                     {"small", small_sizes(block)},
                     {"ragged", ragged_sizes(block)}},
          .cuda_precision = block.documented.image.empty() ? Precision::fp32 : Precision::tf32,
          .problem = [block](const Sizes& sizes) { return block_problem(block, sizes); },
          .reference =
              [block](const Problem& problem) {
                return block.reference.with_groups(block.groups > 0 ? problem.sizes.at("groups") : 0);
              }};
}

namespace blocks {

BlockParameters per_channel(const std::string& name, Distribution values) {
  return [=](const Dimensions& result) {
    Dimensions sizes(result.size() - 1, 1);
    sizes[0] = result[1];
    return std::vector<TensorSpec>{{name, sizes, Role::parameter, values}};
  };
}

BlockParameters scalar(const std::string& name, Distribution value) {
  return [=](const Dimensions&) { return std::vector<TensorSpec>{{name, {}, Role::parameter, value}}; };
}

BlockParameters second_input(const std::string& name) {
  return [=](const Dimensions& result) { return std::vector<TensorSpec>{{name, result}}; };
}

BlockParameters channel_norm(const std::string& prefix) {
  return [=](const Dimensions& result) { return gain_and_shift(prefix, result[1]); };
}

BlockParameters width_norm() {
  return [](const Dimensions& result) { return gain_and_shift("", result.back()); };
}

// Given as tensors, which is how a parameter says that it has no gradient.
BlockParameters running_statistics() {
  return [](const Dimensions& result) {
    const auto buffer = [&](const char* name, float value) {
      return TensorSpec{.name = name,
                        .sizes = {result[1]},
                        .role = Role::parameter,
                        .value = at::full({1}, value, at::kFloat).expand({result[1]})};
    };
    return std::vector{buffer("mean", 0), buffer("variance", 1)};
  };
}

BlockParameters next_layer() {
  return [](const Dimensions& result) {
    const int64_t features = (result[1] + 3) / 4;
    const auto fan_in = static_cast<double>(result[1]);
    return std::vector{initialised("next_weight", {features, result[1]}, fan_in),
                       initialised("next_bias", {features}, fan_in)};
  };
}

}  // namespace blocks
}  // namespace fusebench
