// What host code asks about a stage that it knows by its Op.
#pragma once

#include <array>
#include <string_view>

#include "kernels/epilogue/reducers.h"
#include "kernels/epilogue/stages.h"

namespace fusebench::epilogue {

struct Traits {
  std::string_view name;
  bool reads_parameter, bounds, is_quick, is_flat, is_linear, commutes;
  int instructions;
};

template <class Stage>
constexpr int instructions_of() {
  if constexpr (requires { Stage::kInstructions; }) return Stage::kInstructions;
  return 2;
}

template <class Stage>
constexpr Traits traits_of(std::string_view name) {
  // clang-format off
  return {.name = name,
          .reads_parameter = ReadsParameter<Stage>,
          .bounds = requires { Stage::kBounds; },
          .is_quick = requires { Stage::kIsQuick; },
          .is_flat = requires { Stage::kIsFlat; },
          .is_linear = requires { Stage::kIsLinear; },
          .commutes = requires { Stage::kCommutes; },
          .instructions = instructions_of<Stage>()};
// clang-format on
}

#define FUSEBENCH_TRAITS(name) traits_of<stages::name>(#name),
inline constexpr std::array kTraits{FUSEBENCH_STAGES(FUSEBENCH_TRAITS)};
constexpr size_t kChainStages = std::array{FUSEBENCH_CHAIN_STAGES(FUSEBENCH_TRAITS)}.size();
#undef FUSEBENCH_TRAITS

constexpr const Traits& traits(Op op) { return kTraits.at(static_cast<size_t>(op)); }
constexpr bool fits_a_chain(Op op) { return static_cast<size_t>(op) < kChainStages; }

constexpr std::string_view name_of(Reducer reducer) {
  return std::array{"None", "Sum", "Max", "Min", "Exponentials", "Moments"}.at(static_cast<size_t>(reducer));
}

}  // namespace fusebench::epilogue
