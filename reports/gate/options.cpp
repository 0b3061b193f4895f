#include <fmt/core.h>

#include <cmath>
#include <regex>
#include <sstream>
#include <stdexcept>

#include "reports/gate/gate.h"

namespace fusebench::gate {
namespace {

struct Quantity {
  double value = 0;  // 0 when there is no number
  std::string unit;
};

Quantity parse_quantity(const std::string& text) {
  Quantity quantity;
  std::istringstream stream(text);
  stream >> quantity.value;
  for (std::string word; stream >> word;) quantity.unit += word;
  return quantity;
}

}  // namespace

Floor parse_floor(const std::string& text) {
  // Ids hold "=" too, as in documented+batch=2.
  const size_t split = text.rfind('=');
  const auto [speedup, unit] = parse_quantity(split == std::string::npos ? "" : text.substr(split + 1));
  if (speedup <= 0 || !(unit.empty() || unit == "x" || unit == "X")) {
    throw std::runtime_error(fmt::format("--min-speedup: \"{}\" is not REGEX=X with X above 0", text));
  }
  const std::string pattern = text.substr(0, split);
  try {
    return {.pattern = pattern,
            .matches =
                [regex = std::regex(pattern)](const std::string& id) { return std::regex_search(id, regex); },
            .speedup = speedup};
  } catch (const std::regex_error& error) {
    throw std::runtime_error(fmt::format("--min-speedup: \"{}\" is a bad regex: {}", pattern, error.what()));
  }
}

double parse_threshold(const std::string& text) {
  const auto [value, unit] = parse_quantity(text);
  if (value > 0 && unit == "%") return value / 100;
  if (value > 0 && value < 1 && unit.empty()) return value;
  throw std::runtime_error(fmt::format(
      "--threshold: \"{}\" is neither a percentage such as 5% nor a fraction such as 0.05", text));
}

}  // namespace fusebench::gate
