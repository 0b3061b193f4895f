// Keeping users' text as text in each place that it can land.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace fusebench {

std::string join(const std::vector<std::string>& parts, std::string_view separator);

// Control characters, line breaks among them, become spaces.
std::string single_line(std::string_view text);

std::string shell_quote(std::string_view text);
std::string escape_markup(std::string_view text);  // HTML and XML, in text and in attributes
std::string escape_markdown(std::string_view text);

// Quoted where needed, with an apostrophe before anything that a spreadsheet would run as a formula.
std::string escape_csv(std::string_view text);

// Such as "[5/113, 4 min left]", for the case after `done`, at the pace so far.
std::string progress_label(size_t done, size_t all, double seconds_spent);

}  // namespace fusebench
