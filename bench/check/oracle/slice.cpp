#include "bench/check/oracle/slice.h"

#include <fmt/format.h>

#include <cmath>

namespace fusebench::check {

void locate(Finding& finding, std::vector<int64_t> index, const std::string& expected, const std::string& got,
            int64_t count, int64_t elements) {
  if (elements > 1) {
    finding.message += count > 0 ? fmt::format("; {} of {} elements are off", count, elements)
                                 : fmt::format("; the error is spread over its {} elements", elements);
  }
  const std::string place = index.empty() ? "" : c10::str("at ", at::IntArrayRef(index), " ");
  finding.message += fmt::format("; {}expected {}, got {}", place, expected, got);
  finding.index = std::move(index);
  finding.expected = expected;
  finding.got = got;
  if (count > 0) finding.count = count;
}

std::string number_text(const at::Tensor& element) {
  if (!element.is_floating_point()) return std::to_string(element.to(at::kLong).item<int64_t>());
  const auto value = element.to(at::kDouble).item<double>();
  if (std::isnan(value)) return "nan";
  return element.scalar_type() == at::kDouble ? fmt::format("{}", value) : fmt::format("{:.9g}", value);
}

}  // namespace fusebench::check
