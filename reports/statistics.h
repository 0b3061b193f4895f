// The few statistics that summaries and the gate need.
#pragma once

#include <cstdint>
#include <vector>

namespace fusebench {

// All of these require at least one value.
double quantile(std::vector<double> values, double fraction);
double median(std::vector<double> values);
double mean(const std::vector<double>& values);
double geometric_mean(const std::vector<double>& values);
double standard_deviation(const std::vector<double>& values);  // of a sample; 0 for a single value

// The t that Student's distribution exceeds with probability `tail`, which is below one half.
double student_t(double tail, int64_t degrees_of_freedom);

struct Estimate {
  double value = 0;
  double low = 0;
  double high = 0;
};

// In both, the truth lies beyond each bound with probability `tail`. A single value has no spread to go by.
Estimate estimate_mean(const std::vector<double>& values, double tail);

// Bounded by order statistics, which assume no distribution; by Student's t where too few values reach
// `tail`.
Estimate estimate_median(std::vector<double> values, double tail);

}  // namespace fusebench
