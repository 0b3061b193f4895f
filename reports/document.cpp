#include "reports/document.h"

#include <fmt/core.h>

#include <algorithm>

#include "reports/text.h"

namespace fusebench {
namespace {

// One very long cell should not push every other row's columns off the screen.
constexpr size_t kMaxPaddedWidth = 100;

using Cells = std::vector<std::string>;

Table without_empty_columns(const Table& table) {
  Table kept;
  for (const Row& row : table.rows) kept.rows.push_back({.failed = row.failed});
  for (size_t i = 0; i < table.columns.size(); ++i) {
    if (std::ranges::all_of(table.rows, [i](const Row& row) { return row.cells.at(i).empty(); })) continue;
    kept.columns.push_back(table.columns[i]);
    for (size_t r = 0; r < table.rows.size(); ++r) kept.rows[r].cells.push_back(table.rows[r].cells[i]);
  }
  return kept;
}

Cells titles(const Table& table) {
  Cells cells;
  for (const Column& column : table.columns) cells.push_back(column.title);
  return cells;
}

size_t code_points(const std::string& text) {
  return std::ranges::count_if(text, [](char c) { return (c & 0xC0) != 0x80; });
}

std::string text_table(const Table& table) {
  std::vector<size_t> widths;
  Cells rules;
  for (const Column& column : table.columns) {
    size_t width = code_points(column.title);
    for (const Row& row : table.rows) width = std::max(width, code_points(row.cells[widths.size()]));
    widths.push_back(std::min(width, kMaxPaddedWidth));
    rules.emplace_back(widths.back(), '-');
  }
  const auto line = [&](const Cells& cells) {
    std::string out;
    for (size_t i = 0; i < cells.size(); ++i) {
      const std::string cell = single_line(cells[i]);
      const std::string padding(widths[i] - std::min(widths[i], code_points(cell)), ' ');
      out += table.columns[i].align == Align::left ? cell + padding : padding + cell;
      out += "  ";
    }
    return out.erase(out.find_last_not_of(' ') + 1) + "\n";
  };
  std::string out = line(titles(table)) + line(rules);
  for (const Row& row : table.rows) out += line(row.cells);
  return out;
}

std::string markdown_table(const Table& table) {
  const auto line = [](const Cells& cells) {
    std::string out;
    for (const std::string& cell : cells) out += "| " + escape_markdown(cell) + " ";
    return out + "|\n";
  };
  std::string out = line(titles(table));
  for (const Column& column : table.columns) out += column.align == Align::left ? "|---" : "|--:";
  out += "|\n";
  for (const Row& row : table.rows) out += line(row.cells);
  return out;
}

std::string html_table(const Table& table) {
  const auto line = [&](const Row& row, std::string_view tag) {
    std::string out = row.failed ? "<tr class=\"failed\">" : "<tr>";
    for (size_t i = 0; i < row.cells.size(); ++i) {
      const char* attribute = table.columns[i].align == Align::left ? "" : " class=\"number\"";
      out += fmt::format("<{0}{1}>{2}</{0}>", tag, attribute, escape_markup(row.cells[i]));
    }
    return out + "</tr>\n";
  };
  std::string out =
      "<div class=\"scroll\"><table><thead>" + line({titles(table)}, "th") + "</thead><tbody>\n";
  for (const Row& row : table.rows) out += line(row, "td");
  return out + "</tbody></table></div>\n";
}

// A compiler's message keeps its lines, indented under the first.
std::string text_lines(std::string_view text) {
  std::string out;
  for (size_t end = text.find('\n'); end != std::string_view::npos; end = text.find('\n')) {
    out += single_line(text.substr(0, end)) + "\n    ";
    text.remove_prefix(end + 1);
  }
  return out + single_line(text) + "\n";
}

bool is_empty(const Section& section) { return section.table.rows.empty() && section.lines.empty(); }

}  // namespace

std::string to_text(const Document& document) {
  Cells sections;
  for (const Section& section : document) {
    if (is_empty(section)) continue;
    std::string out = section.title.empty() ? "" : single_line(section.title) + "\n";
    if (!section.table.rows.empty()) out += text_table(without_empty_columns(section.table));
    for (const std::string& line : section.lines) out += text_lines(line);
    sections.push_back(std::move(out));
  }
  return join(sections, "\n");
}

std::string to_markdown(const Document& document, int heading_level) {
  Cells blocks;
  for (const Section& section : document) {
    if (is_empty(section)) continue;
    if (!section.title.empty()) {
      blocks.push_back(std::string(heading_level, '#') + " " + escape_markdown(section.title) + "\n");
    }
    if (!section.table.rows.empty()) blocks.push_back(markdown_table(without_empty_columns(section.table)));
    for (const std::string& line : section.lines) blocks.push_back(escape_markdown(line) + "\n");
  }
  return join(blocks, "\n");
}

std::string to_html(const Document& document) {
  std::string out;
  for (const Section& section : document) {
    if (is_empty(section)) continue;
    out += "<section>\n";
    if (!section.title.empty()) out += "<h2>" + escape_markup(section.title) + "</h2>\n";
    if (!section.table.rows.empty()) out += html_table(without_empty_columns(section.table));
    for (const std::string& line : section.lines) out += "<p>" + escape_markup(line) + "</p>\n";
    out += "</section>\n";
  }
  return out;
}

}  // namespace fusebench
