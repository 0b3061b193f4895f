// Sections of plain text and tables, which every output format renders and escapes in its own way.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace fusebench {

enum class Align : uint8_t { left, right };

struct Column {
  std::string title;
  Align align = Align::left;
};

struct Row {
  std::vector<std::string> cells;  // one for each column
  bool failed = false;
};

struct Table {
  std::vector<Column> columns;
  std::vector<Row> rows;
};

struct Section {
  std::string title;               // may be empty
  Table table;                     // left out when it has no rows, as are its empty columns
  std::vector<std::string> lines;  // below the table
};

using Document = std::vector<Section>;

std::string to_text(const Document& document);
std::string to_markdown(const Document& document, int heading_level = 3);
std::string to_html(const Document& document);  // a fragment

}  // namespace fusebench
