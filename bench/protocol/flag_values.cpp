#include "bench/protocol/flag_values.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <optional>
#include <stdexcept>

namespace fusebench {
namespace {

constexpr double kYearSeconds = 365 * 24 * 3600;

std::string trimmed(const std::string& text) {
  constexpr const char* kSpace = " \t\r\n";
  const size_t first = text.find_first_not_of(kSpace);
  return first == std::string::npos ? "" : text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts(1);
  for (const char letter : text) {
    if (letter == separator) {
      parts.emplace_back();
    } else {
      parts.back() += letter;
    }
  }
  std::ranges::transform(parts, parts.begin(), trimmed);
  return parts;
}

template <class Number>
std::optional<Number> to_number(const std::string& text) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

template <class T>
void add_once(std::vector<T>& values, const T& value) {
  if (std::ranges::find(values, value) == values.end()) values.push_back(value);
}

}  // namespace

std::vector<std::string> parse_choices(const std::string& flag, const std::vector<std::string>& lists,
                                       const std::vector<std::string>& allowed) {
  std::vector<std::string> chosen;
  for (const std::string& list : lists) {
    for (std::string& word : split(list, ',')) {
      if (word.empty()) continue;
      std::ranges::transform(word, word.begin(), [](unsigned char letter) { return std::tolower(letter); });
      if (!allowed.empty() && std::ranges::count(allowed, word) == 0) {
        throw std::invalid_argument(
            fmt::format("{}: '{}' is not one of {}", flag, word, fmt::join(allowed, ", ")));
      }
      add_once(chosen, word);
    }
  }
  if (chosen.empty() && !lists.empty()) throw std::invalid_argument(flag + " needs a value");
  return chosen;
}

int64_t parse_integer(const std::string& flag, const std::string& text, int64_t least, int64_t most) {
  const auto value = to_number<int64_t>(trimmed(text));
  if (!value || *value < least || *value > most) {
    throw std::invalid_argument(
        fmt::format("{}: '{}' is not a whole number from {} to {}", flag, text, least, most));
  }
  return *value;
}

double parse_seconds(const std::string& flag, const std::string& text) {
  std::string number = trimmed(text);
  if (number.ends_with('s')) number.pop_back();
  const auto value = to_number<double>(number);
  if (value && *value >= 0 && *value <= kYearSeconds) return *value;
  throw std::invalid_argument(fmt::format("{}: '{}' is not a number of seconds, such as 0.5", flag, text));
}

double parse_deadline(const std::string& flag, const std::string& text) {
  const double seconds = parse_seconds(flag, text);
  if (seconds == 0) throw std::invalid_argument(flag + " must be more than zero");
  return seconds;
}

std::map<std::string, std::vector<int64_t>> parse_sets(const std::vector<std::string>& assignments) {
  std::map<std::string, std::vector<int64_t>> sets;
  for (const std::string& assignment : assignments) {
    const auto sides = split(assignment, '=');
    if (sides.size() != 2 || sides[0].empty()) {
      throw std::invalid_argument(
          fmt::format("--set: '{}' is not NAME=V[,V...]; repeat --set for each name", assignment));
    }
    for (const std::string& value : split(sides[1], ',')) {
      if (value.size() > 1 && value.starts_with('0')) {
        throw std::invalid_argument(fmt::format(
            "--set: '{}' has a value that starts with 0; a comma parts the values of a sweep, not thousands",
            assignment));
      }
      add_once(sets[sides[0]], parse_integer("--set=" + sides[0], value, 0));
    }
  }
  return sets;
}

Shard parse_shard(const std::string& text) {
  const auto parts = split(text, '/');
  if (parts.size() != 2)
    throw std::invalid_argument(fmt::format("--shard: '{}' is not I/N, such as 1/4", text));
  const int64_t count = parse_integer("--shard", parts[1], 1, 1'000'000);
  return {.index = parse_integer("--shard", parts[0], 1, count), .count = count};
}

}  // namespace fusebench
