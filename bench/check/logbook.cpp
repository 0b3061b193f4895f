#include "bench/check/logbook.h"

#include <fmt/format.h>

#include <algorithm>

#include "bench/check/elementwise.h"
#include "bench/check/names.h"

namespace fusebench::check {

Logbook::Logbook(Options options) : options_(std::move(options)) {
  for (const std::string& check : options_.checks) {
    if (std::ranges::count(kChecks, check, &CheckName::name) == 0) {
      throw std::invalid_argument(fmt::format("no check is named '{}'", check));
    }
  }
}

bool Logbook::wants(std::string_view check) const {
  return check == "output" || options_.checks.empty() ||
         std::count(options_.checks.begin(), options_.checks.end(), check) > 0;
}

bool Logbook::begin(std::string_view check) {
  if (!wants(check)) return false;
  if (std::count(verdict_.checks.begin(), verdict_.checks.end(), check) == 0)
    verdict_.checks.emplace_back(check);
  return true;
}

void Logbook::report(std::string_view check, std::string_view family, std::string_view circumstance,
                     Finding finding) {
  if (!begin(check) || has_finding(check)) return;
  finding.check = check;
  finding.family = family;
  finding.message = fmt::format("{}, {}", circumstance, finding.message);
  verdict_.findings.push_back(std::move(finding));
}

bool Logbook::has_finding(std::string_view check) const {
  return std::ranges::count(verdict_.findings, check, &Finding::check) > 0;
}

void Logbook::note(std::string_view check, std::string message) {
  if (std::ranges::count(verdict_.notes, message, &Finding::message) > 0) return;
  verdict_.notes.push_back({.check = std::string(check), .message = std::move(message)});
}

uint64_t Logbook::seed_for(std::string_view label) const {
  uint64_t seed = options_.seed;
  for (const char letter : label) seed = mix(seed, static_cast<unsigned char>(letter));
  return seed;
}

}  // namespace fusebench::check
