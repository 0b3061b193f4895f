// Regenerates the figures of README.md and docs/ from reports/published/ and reports/recordings/.
//
//   publish [--check] SOURCE_ROOT      --check changes nothing, and exits 1 if anything has drifted
#include "reports/tables/publish.h"

#include <iostream>
#include <span>

#include "reports/files.h"
#include "reports/json.h"

int main(int argc, char** argv) try {
  const std::span arguments(argv, argc);
  const bool check = argc == 3 && std::string_view(arguments[1]) == "--check";
  if (argc != 2 && !check) throw std::runtime_error("usage: publish [--check] SOURCE_ROOT");
  bool drifted = false;
  for (const auto& [path, content] : fusebench::tables::published_pages(arguments.back())) {
    if ((exists(path) ? fusebench::read_file(path, fusebench::kMaxReportBytes) : "") == content) continue;
    drifted = true;
    if (!check) fusebench::replace_file(path, content);
    std::cout << path.string()
              << (check ? " has drifted from the reports: run build/publish .\n" : " updated\n");
  }
  return check && drifted ? 1 : 0;
} catch (const std::exception& error) {
  std::cerr << "publish: " << error.what() << '\n';
  return 2;
}
