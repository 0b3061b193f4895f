// Plans as text, for an op's argument: numbers, each followed by a space. A list starts with its length.
#pragma once

#include <fmt/format.h>

#include <bit>
#include <charconv>
#include <stdexcept>
#include <string>
#include <vector>

namespace fusebench::plan {

inline void require(bool holds) {
  if (!holds) throw std::invalid_argument("fusebench: the text describes no region");
}

template <class Enum>
bool is_up_to(Enum value, Enum last) {
  return value >= Enum{} && value <= last;
}

struct NumberWriter {
  std::string text;

  template <class T>
  void field(const T& value) {
    if constexpr (std::is_same_v<T, double>) {
      text += fmt::format_int(std::bit_cast<int64_t>(value)).c_str();
    } else {
      text += fmt::format_int(static_cast<int64_t>(value)).c_str();
    }
    text += ' ';
  }

  template <class T>
  void length(const std::vector<T>& list) {
    field(list.size());
  }
};

// Throws std::invalid_argument for what no writer can have given.
struct NumberReader {
  std::string_view text;

  template <class T>
  void field(T& value) {
    int64_t number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    text.remove_prefix(end - text.data());
    require(error == std::errc() && text.starts_with(' '));
    text.remove_prefix(1);
    if constexpr (std::is_same_v<T, double>) {
      value = std::bit_cast<double>(number);
    } else {
      value = static_cast<T>(number);
    }
  }

  template <class T>
  void length(std::vector<T>& list) {
    size_t size = 0;
    field(size);
    require(size <= text.size());
    list.resize(size);
  }
};

template <class Channel, class... Fields>
void pass_fields(Channel& channel, Fields&... fields) {
  (channel.field(fields), ...);
}

template <class Channel, class... Lists>
void pass_lists(Channel& channel, Lists&... lists) {
  const auto pass = [&](auto& list) {
    channel.length(list);
    for (auto& number : list) channel.field(number);
  };
  (pass(lists), ...);
}

}  // namespace fusebench::plan
