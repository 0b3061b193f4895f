#include "reports/statistics.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace fusebench {
namespace {

// P(|T| < t) at t = sqrt(dof) tan(angle): a finite series for whole degrees of freedom.
double central_probability(double angle, int64_t dof) {
  const bool odd = dof % 2 == 1;
  const double cosine = std::cos(angle);
  double term = odd ? cosine : 1.0;
  double sum = 0;
  for (int64_t k = odd ? 3 : 2; k <= dof; k += 2) {
    sum += term;
    term *= cosine * cosine * static_cast<double>(k - 1) / static_cast<double>(k);
  }
  sum *= std::sin(angle);
  return odd ? (angle + sum) * 2 / std::numbers::pi : sum;
}

// How many of n values may lie on one side of the true median before that is less likely than `tail`.
int64_t sign_test_rank(int64_t n, double tail) {
  double log_probability = -static_cast<double>(n) * std::numbers::ln2;
  double cumulative = std::exp(log_probability);
  int64_t rank = 0;
  while (cumulative <= tail) {
    log_probability += std::log(static_cast<double>(n - rank) / static_cast<double>(rank + 1));
    cumulative += std::exp(log_probability);
    ++rank;
  }
  return rank;
}

}  // namespace

double quantile(std::vector<double> values, double fraction) {
  const double position = fraction * static_cast<double>(values.size() - 1);
  const auto below = values.begin() + static_cast<int64_t>(position);
  std::nth_element(values.begin(), below, values.end());
  if (below + 1 == values.end()) return *below;
  return std::lerp(*below, *std::min_element(below + 1, values.end()), position - std::floor(position));
}

double median(std::vector<double> values) { return quantile(std::move(values), 0.5); }

double mean(const std::vector<double>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double geometric_mean(const std::vector<double>& values) {
  if (values.size() == 1) return values.front();
  double sum = 0;
  for (const double value : values) sum += std::log(value);
  return std::exp(sum / static_cast<double>(values.size()));
}

double standard_deviation(const std::vector<double>& values) {
  if (values.size() < 2) return 0;
  const double centre = mean(values);
  double squares = 0;
  for (const double value : values) squares += (value - centre) * (value - centre);
  return std::sqrt(squares / static_cast<double>(values.size() - 1));
}

double student_t(double tail, int64_t degrees_of_freedom) {
  double low = 0;
  double high = std::numbers::pi / 2;
  for (int step = 0; step < 40; ++step) {
    const double middle = (low + high) / 2;
    (central_probability(middle, degrees_of_freedom) < 1 - 2 * tail ? low : high) = middle;
  }
  return std::sqrt(static_cast<double>(degrees_of_freedom)) * std::tan(low);
}

Estimate estimate_mean(const std::vector<double>& values, double tail) {
  const double centre = mean(values);
  const int64_t n = std::ssize(values);
  const double margin =
      n < 2 ? 0 : student_t(tail, n - 1) * standard_deviation(values) / std::sqrt(static_cast<double>(n));
  return {.value = centre, .low = centre - margin, .high = centre + margin};
}

Estimate estimate_median(std::vector<double> values, double tail) {
  std::ranges::sort(values);
  const double centre = median(values);
  const int64_t rank = sign_test_rank(std::ssize(values), tail);
  if (rank > 0) return {.value = centre, .low = values[rank - 1], .high = values[values.size() - rank]};
  const Estimate normal = estimate_mean(values, tail);
  return {.value = centre, .low = std::min(normal.low, centre), .high = std::max(normal.high, centre)};
}

}  // namespace fusebench
