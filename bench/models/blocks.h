// The descriptor of a block: a linear layer or a convolution of any rank, and then steps with any parameters.
// It gives the same shapes and initialisation as those of families.h.
#pragma once

#include <tuple>

#include "bench/models/families.h"

namespace fusebench {

// A function of tensors. If it ends in an integer, that is the size named "groups".
struct BlockFormula {
  template <class... Arguments>
  BlockFormula(at::Tensor (*function)(Arguments...))  // NOLINT(google-explicit-constructor)
      : with_groups([function](int64_t groups) -> Forward {
          constexpr size_t kTensors = sizeof...(Arguments) - (0 + ... + std::is_integral_v<Arguments>);
          return [=](const Tensors& tensors) {
            const auto argument =
                [&]<size_t kIndex>(std::integral_constant<size_t, kIndex>) -> decltype(auto) {
              if constexpr (kIndex < kTensors) {
                return tensors.at(kIndex);
              } else {
                return int64_t{groups};
              }
            };
            return [&]<size_t... kIndices>(std::index_sequence<kIndices...>) {
              return Tensors{function(argument(std::integral_constant<size_t, kIndices>{})...)};
            }
            (std::index_sequence_for<Arguments...>{});
          };
        }) {}

  std::function<Forward(int64_t)> with_groups;
};

struct BlockSizes {
  int64_t batch, in, out;
  std::vector<int64_t> image;  // depth if it has one, height and width; empty for a linear layer
};

// Makes arguments from the sizes of the layer's result.
using BlockParameters = std::function<std::vector<TensorSpec>(const std::vector<int64_t>& result)>;

// The arguments are x, weight, bias if there is one, and the parameters.
struct Block {
  std::string name;
  BlockFormula reference;
  BlockSizes documented{1024, 8192, 8192};
  int64_t kernel = 3;
  std::optional<Upsampling> upsampling;
  // With groups, the sizes "groups" and "group_size" stand for the output's channels, so that any values do.
  int64_t groups = 0;
  bool bias = true;
  std::optional<Distribution> weight;
  std::vector<BlockParameters> parameters;
};

Model block_model(const Block& block);

namespace blocks {

BlockParameters per_channel(const std::string& name, Distribution values = standard_normal());
BlockParameters scalar(const std::string& name, Distribution value);
BlockParameters second_input(const std::string& name);  // of the result's sizes

// A gain of 1 and a shift of 0, for each channel or for each place along the last dimension.
BlockParameters channel_norm(const std::string& prefix = "");
BlockParameters width_norm();

// The buffers `mean` and `variance`.
BlockParameters running_statistics();

// `next_weight` and `next_bias`, of a linear layer that leaves a quarter of the features.
BlockParameters next_layer();

}  // namespace blocks
}  // namespace fusebench
