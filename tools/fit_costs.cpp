// Fits the constants of kernels/plan/product_costs.h.
//
//   fit_costs time    on a Hopper GPU: a line for each tiling of each layer, with its time in microseconds
//   fit_costs fit     reads those lines, and prints the constants and how much time their choices lose
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <iostream>
#include <map>
#include <utility>

#include "tools/fit_layers.h"
#include "tools/time_product.h"

namespace fusebench::plan {
namespace {

constexpr int kMultiprocessors = 132;

struct Timed {
  cuda::sm90::ProductPlan plan;
  bool has_slow_tail;
  double us;
};
using Layers = std::map<size_t, std::vector<Timed>>;
using Constants = std::array<double, sizeof(ProductCosts) / sizeof(double)>;

void print_times() {
  const std::vector<ProductProblem> problems = fit_problems();
  for (size_t i = 0; i < problems.size(); ++i) {
    for (const auto& plan : product_plans(problems[i], kMultiprocessors)) {
      const auto [blocks, columns, turns, step_bytes, feed, shares_taps, parts] = plan.tiling;
      fmt::print("{} {} {} {:d} {} {} {:d} {} {:.1f}\n", i, blocks, columns, turns, step_bytes,
                 static_cast<int>(feed), shares_taps, parts, time_product(plan, problems[i].has_slow_tail));
    }
  }
}

Layers read_times() {
  const std::vector<ProductProblem> problems = fit_problems();
  Layers layers;
  size_t index = 0;
  cuda::sm90::ProductTiling tiling{};
  int feed = 0;
  for (double us = 0; std::cin >> index >> tiling.blocks >> tiling.columns >> tiling.takes_turns >>
                      tiling.step_bytes >> feed >> tiling.shares_taps >> tiling.parts >> us;) {
    tiling.feed = static_cast<cuda::sm90::Feed>(feed);
    for (const auto& plan : product_plans(problems.at(index), kMultiprocessors)) {
      if (plan.tiling == tiling) layers[index].push_back({plan, problems[index].has_slow_tail, us});
    }
  }
  if (layers.empty() || !std::cin.eof()) throw std::runtime_error("expected the lines of fit_costs time");
  return layers;
}

struct Score {
  double squared_error = 0;  // of the logarithm, in the mean, with more weight on the faster tilings
  double mean_loss = 0, worst_loss = 0;  // likewise logarithms: the chosen tiling's time over the best one's

  Score(const Layers& layers, const Constants& constants) {
    const auto count = static_cast<double>(layers.size());
    for (const auto& [index, tilings] : layers) {
      const double best = std::ranges::min(tilings, {}, &Timed::us).us;
      double least = INFINITY, loss = 0, errors = 0, weights = 0;
      for (const auto& [plan, has_slow_tail, us] : tilings) {
        const double guess =
            product_us(plan, has_slow_tail, kMultiprocessors, std::bit_cast<ProductCosts>(constants));
        if (guess < least) least = guess, loss = std::log(us / best);
        errors += std::pow(std::log(guess / us) * best / us, 2);
        weights += std::pow(best / us, 2);
      }
      squared_error += errors / weights / count;
      mean_loss += loss / count;
      worst_loss = std::max(worst_loss, loss);
    }
  }

  [[nodiscard]] double total() const { return squared_error + mean_loss / 2 + worst_loss / 50; }
};

// Coordinate descent from today's constants.
void print_fit() {
  const Layers layers = read_times();
  auto constants = std::bit_cast<Constants>(ProductCosts{});
  Score score(layers, constants);
  for (int round = 0; round < 60; ++round) {
    const double factor = 1 + 0.5 / (1 + round % 12 * 2);
    for (double& constant : constants) {
      for (const double value : {constant * factor, constant / factor}) {
        const double old = std::exchange(constant, value);
        const Score tried(layers, constants);
        if (tried.total() < score.total())
          score = tried;
        else
          constant = old;
      }
    }
  }
  for (const double constant : constants) fmt::print("{:.3g}\n", constant);
  fmt::print("{} layers: times are off by {:.1f}%; choices lose {:.1f}% in the mean, and {:.0f}% at worst\n",
             layers.size(), 100 * std::sqrt(score.squared_error), 100 * std::expm1(score.mean_loss),
             100 * std::expm1(score.worst_loss));
}

}  // namespace
}  // namespace fusebench::plan

int main(int argc, char** argv) try {
  const std::string_view command = argc == 2 ? argv[1] : "";
  if (command != "time" && command != "fit")
    throw std::runtime_error("usage: fit_costs time | fit_costs fit");
  command == "time" ? fusebench::plan::print_times() : fusebench::plan::print_fit();
  return 0;
} catch (const std::exception& error) {
  std::cerr << "fit_costs: " << error.what() << '\n';
  return 2;
}
