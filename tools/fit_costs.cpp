// Fits the constants of kernels/plan/product_costs.h, or with a suffix those of box_costs.h,
// direct_costs.h or cudnn_costs.h.
//
//   fit_costs time[-SUFFIX]   on a Hopper GPU: a line for each tiling of each layer, with its time
//   fit_costs fit[-SUFFIX]    reads those lines, and prints the constants and what their choices lose
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <iostream>
#include <map>
#include <random>
#include <set>

#include "kernels/epilogue/traits.h"
#include "kernels/plan/cudnn_costs.h"
#include "kernels/plan/direct_costs.h"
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
        return product_us(plan, {static_cast<double>(traits(op).instructions)}, kMultiprocessors, costs);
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

// For an engine that has one way to run a layer.
template <class Time>
void print_each(const std::vector<FitLayer>& layers, const Time& time) {
  for (size_t i = 0; i < layers.size(); ++i) fmt::print("{} {:.1f}\n", i, time(layers[i]));
}

template <class Costs>
Layers<Costs> read_each(const std::vector<FitLayer>& all, double (*guess)(const FitLayer&, const Costs&)) {
  Layers<Costs> layers;
  size_t index = 0;
  for (double us = 0; std::cin >> index >> us;)
    layers[index].push_back({std::bind_front(guess, all.at(index)), us});
  return layers;
}

cuda::direct::Plan direct_plan(const FitLayer& layer) {
  return cuda::direct::plan_convolution(shape_of(layer, true)).value();
}

double guess_direct(const FitLayer& layer, const DirectCosts& costs) {
  return direct_us(direct_plan(layer), traits(last_stage(false)).instructions, kMultiprocessors, costs);
}

double guess_cudnn(const FitLayer& layer, const CudnnCosts& costs) {
  return cudnn_us(shape_of(layer, false), kMultiprocessors, costs);
}

// All of logarithms, and means over the layers.
struct Score {
  double squared_error = 0;          // with more weight on the faster tilings
  double squared_error_of_best = 0;  // of the least guess, which is held against other engines'
  // A loss is a tiling's time over the best one's. Here it counts by its chance to be chosen if guesses are
  // off by a few percent, which wants a margin against a slow tiling.
  double squared_loss = 0;
  double mean_loss = 0, worst_loss = 0;  // of the tilings that are chosen

  template <class Costs>
  Score(const Layers<Costs>& layers, const Costs& costs) {
    const auto count = static_cast<double>(layers.size());
    for (const auto& [index, tilings] : layers) {
      const double best = std::ranges::min(tilings, {}, &Timed<Costs>::us).us;
      double least = INFINITY, loss = 0, errors = 0, weights = 0, losses = 0, chances = 0;
      for (const auto& [guess_with, us] : tilings) {
        const double guess = guess_with(costs);
        if (guess < least) least = guess, loss = std::log(us / best);
        const double chance = std::exp(40 * std::max(1 - guess / best, -10.0));
        errors += std::pow(std::log(guess / us) * best / us, 2);
        weights += std::pow(best / us, 2);
        losses += chance * std::pow(std::log(us / best), 2);
        chances += chance;
      }
      squared_error += errors / weights / count;
      squared_error_of_best += std::pow(std::log(least / best), 2) / count;
      squared_loss += losses / chances / count;
      mean_loss += loss / count;
      worst_loss = std::max(worst_loss, loss);
    }
  }

  [[nodiscard]] double total() const { return squared_error + 2 * squared_error_of_best + 20 * squared_loss; }
};

// A random walk downhill from today's constants. Several move at once, since one may make up for another.
template <class Costs>
void print_fit(const Layers<Costs>& layers) {
  if (layers.empty() || !std::cin.eof()) throw std::runtime_error("expected the lines that timing prints");
  auto constants = std::bit_cast<std::array<double, sizeof(Costs) / sizeof(double)>>(Costs{});
  Score score(layers, Costs{});
  std::mt19937 random(1);
  std::normal_distribution<double> normal;
  for (int round = 0; round < 40000; ++round) {
    auto moved = constants;
    for (int i = 0; i <= round % 4; ++i)
      moved.at(random() % moved.size()) *= std::exp(normal(random) / (2 + round % 7 * 4));
    const Score tried(layers, std::bit_cast<Costs>(moved));
    if (tried.total() < score.total()) score = tried, constants = moved;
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
  const std::map<std::string_view, void (*)()> commands{
      {"time", print_times},
      {"time-boxes", print_box_times},
      {"time-direct",
       [] {
         print_each(thin_layers(), [](const FitLayer& layer) { return time_direct(direct_plan(layer)); });
       }},
      {"time-cudnn", [] { print_each(cudnn_layers(), time_cudnn); }},
      {"fit-direct", [] { print_fit(read_each(thin_layers(), guess_direct)); }},
      {"fit-cudnn", [] { print_fit(read_each(cudnn_layers(), guess_cudnn)); }},
      {"fit", [] { print_fit(read_times()); }},
      {"fit-boxes", [] { print_fit(read_box_times()); }}};
  if (!commands.contains(command))
    throw std::runtime_error("usage: fit_costs time|fit[-boxes|-direct|-cudnn]");
  commands.at(command)();
  return 0;
} catch (const std::exception& error) {
  std::cerr << "fit_costs: " << error.what() << '\n';
  return 2;
}
