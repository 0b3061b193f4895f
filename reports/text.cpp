#include "reports/text.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "reports/json.h"

namespace fusebench {
namespace {

bool is_control(char c) { return std::iscntrl(static_cast<unsigned char>(c)) != 0; }

bool is_alphanumeric(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; }

bool is_one_of(char c, std::string_view set) { return set.find(c) != std::string_view::npos; }

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string out;
  for (size_t at = text.find(from); at != std::string_view::npos; at = text.find(from)) {
    out.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return out.append(text);
}

}  // namespace

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string out;
  for (size_t i = 0; i < parts.size(); ++i) out.append(i == 0 ? "" : separator).append(parts[i]);
  return out;
}

std::string single_line(std::string_view text) {
  std::string out(text);
  std::ranges::replace_if(out, is_control, ' ');
  return out;
}

std::string shell_quote(std::string_view text) {
  const auto is_plain = [](char c) { return is_alphanumeric(c) || is_one_of(c, "_-+=/.,:@%"); };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  std::string quoted = "'" + replace_all(text, "'", "'\\''") + "'";
  if (is_utf8(text)) return quoted;
  // JSON could not hold these bytes, so the shell makes them.
  std::string out;
  for (const unsigned char byte : quoted)
    out += byte < 0x80 ? std::string(1, static_cast<char>(byte))
                       : fmt::format(R"sh('"$(printf '\{:o}')"')sh", byte);
  return out;
}

std::string escape_markup(std::string_view text) {
  std::string out;
  for (const char c : text) {
    if (is_one_of(c, "&<>\"'")) {
      out += c == '&' ? "&amp;" : c == '<' ? "&lt;" : c == '>' ? "&gt;" : c == '"' ? "&quot;" : "&#39;";
    } else {
      out += is_control(c) && c != '\n' ? ' ' : c;
    }
  }
  // XML forbids these two, as it does control characters, even when escaped.
  return replace_all(replace_all(out, "\uFFFE", "\uFFFD"), "\uFFFF", "\uFFFD");
}

std::string escape_markdown(std::string_view text) {
  const std::string line = single_line(text);
  std::string out;
  for (size_t i = 0; i < line.size(); ++i) {
    const char c = line[i];
    // An underscore within a word starts no emphasis, and model names are full of them.
    const bool within_word = i > 0 && is_alphanumeric(line[i - 1]) && is_alphanumeric(line[i + 1]);
    if (is_one_of(c, "&<>")) {
      out += escape_markup({&c, 1});
      continue;
    }
    if (is_one_of(c, "\\`*[]|~$#") || (c == '_' && !within_word)) out += '\\';
    out += c;
  }
  return out;
}

std::string escape_csv(std::string_view text) {
  std::string out = single_line(text);
  const size_t first = out.find_first_not_of(' ');
  if (first != std::string::npos && is_one_of(out[first], "=+-@")) out.insert(0, 1, '\'');
  if (out.find_first_of(",;\"") == std::string::npos) return out;
  return '"' + replace_all(out, "\"", "\"\"") + '"';
}

std::string progress_label(size_t done, size_t all, double seconds_spent) {
  if (done == 0) return fmt::format("[1/{}]", all);
  const double left = seconds_spent / static_cast<double>(done) * static_cast<double>(all - done);
  return fmt::format("[{}/{}, {:.0f} {} left]", done + 1, all, left < 90 ? left : left / 60,
                     left < 90 ? "s" : "min");
}

}  // namespace fusebench
