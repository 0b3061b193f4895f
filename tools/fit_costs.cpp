// Fits the constants of kernels/plan/product_costs.h, and with `-boxes` those of box_costs.h.
//
//   fit_costs time[-boxes]   on a Hopper GPU: a line for each tiling of each layer, with its time in
//   microseconds fit_costs fit[-boxes]    reads those lines, and prints the constants and how much time their
//   choices lose
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <iostream>
#include <map>
#include <set>
#include <utility>

#include "kernels/epilogue/traits.h"
#include "tools/time_engines.h"

namespace fusebench::plan {
namespace {

constexpr int kMultiprocessors = 132;

template <class Costs>
struct Timed {
  std::function<double(const Costs&)> guess;
  double us;
};

template <class Costs>
using Layers = std::map<size_t, std::vector<Timed<Costs>>>;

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

Layers<ProductCosts> read_times() {
  const std::vector<ProductProblem> problems = fit_problems();
  Layers<ProductCosts> layers;
  size_t index = 0;
  cuda::sm90::ProductTiling tiling{};
  int feed = 0;
  for (double us = 0; std::cin >> index >> tiling.blocks >> tiling.columns >> tiling.takes_turns >>
                      tiling.step_bytes >> feed >> tiling.shares_taps >> tiling.parts >> us;) {
    tiling.feed = static_cast<cuda::sm90::Feed>(feed);
    for (const auto& plan : product_plans(problems.at(index), kMultiprocessors)) {
      const auto guess = [plan, op = last_stage(problems[index].has_slow_tail)](const ProductCosts& costs) {
        return product_us(plan, traits(op).instructions, kMultiprocessors, costs);
      };
      if (plan.tiling == tiling) layers[index].push_back({guess, us});
    }
  }
  return layers;
}

// Each needs a kernel of its own, so of each width and size of block only the likeliest is timed.
void print_box_times() {
  constexpr size_t kMostTilings = 12;
  std::vector<BoxTrial> chosen;
  std::vector<size_t> layers;
  for (size_t i = 0; i < box_problems().size(); ++i) {
    std::vector<BoxTrial> trials = box_trials(box_problems()[i]);
    std::ranges::sort(trials, {},
                      [](const BoxTrial& trial) { return box_us(trial.plan, trial.work, kMultiprocessors); });
    std::set<std::array<int, 4>> kinds;
    for (const BoxTrial& trial : trials) {
      const auto [warpgroups, columns, height, width, blocks] = trial.plan.tiling;
      if (kinds.size() < kMostTilings && kinds.insert({warpgroups, columns, width, blocks}).second)
        chosen.push_back(trial), layers.push_back(i);
    }
  }
  compile_ahead(chosen);
  for (size_t i = 0; i < chosen.size(); ++i) {
    const auto [warpgroups, columns, height, width, blocks] = chosen[i].plan.tiling;
    fmt::print("{} {} {} {} {} {} {:.1f}\n", layers[i], warpgroups, columns, height, width, blocks,
               time_box(chosen[i]));
  }
}

Layers<BoxCosts> read_box_times() {
  Layers<BoxCosts> layers;
  size_t index = 0;
  cuda::sm90::BoxTiling tiling{};
  for (double us = 0; std::cin >> index >> tiling.warpgroups >> tiling.columns >> tiling.height >>
                      tiling.width >> tiling.blocks_in_an_sm >> us;) {
    for (const BoxTrial& trial : box_trials(box_problems().at(index))) {
      const auto guess = [trial](const BoxCosts& costs) {
        return box_us(trial.plan, trial.work, kMultiprocessors, costs);
      };
      if (trial.plan.tiling == tiling) layers[index].push_back({guess, us});
    }
  }
  return layers;
}

struct Score {
  double squared_error = 0;  // of the logarithm, in the mean, with more weight on the faster tilings
  double mean_loss = 0, worst_loss = 0;  // likewise logarithms: the chosen tiling's time over the best one's

  template <class Costs>
  Score(const Layers<Costs>& layers, const Costs& costs) {
    const auto count = static_cast<double>(layers.size());
    for (const auto& [index, tilings] : layers) {
      const double best = std::ranges::min(tilings, {}, &Timed<Costs>::us).us;
      double least = INFINITY, loss = 0, errors = 0, weights = 0;
      for (const auto& [guess_with, us] : tilings) {
        const double guess = guess_with(costs);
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
template <class Costs>
void print_fit(const Layers<Costs>& layers) {
  if (layers.empty() || !std::cin.eof()) throw std::runtime_error("expected the lines that timing prints");
  auto constants = std::bit_cast<std::array<double, sizeof(Costs) / sizeof(double)>>(Costs{});
  Score score(layers, Costs{});
  for (int round = 0; round < 60; ++round) {
    const double factor = 1 + 0.5 / (1 + round % 12 * 2);
    for (double& constant : constants) {
      for (const double value : {constant * factor, constant / factor}) {
        const double old = std::exchange(constant, value);
        const Score tried(layers, std::bit_cast<Costs>(constants));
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
  using namespace fusebench::plan;
  const std::map<std::string_view, void (*)()> commands{{"time", print_times},
                                                        {"time-boxes", print_box_times},
                                                        {"fit", [] { print_fit(read_times()); }},
                                                        {"fit-boxes", [] { print_fit(read_box_times()); }}};
  if (!commands.contains(command)) throw std::runtime_error("usage: fit_costs time|fit|time-boxes|fit-boxes");
  commands.at(command)();
  return 0;
} catch (const std::exception& error) {
  std::cerr << "fit_costs: " << error.what() << '\n';
  return 2;
}
