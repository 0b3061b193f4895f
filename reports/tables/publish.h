// The parts of the project's own pages that are generated from reports/published/ and reports/recordings/.
#pragma once

#include <filesystem>
#include <map>
#include <string>

namespace fusebench::tables {

// `text` with `content` between <!-- generated: NAME --> and <!-- end generated -->. Throws if they are
// absent.
std::string replace_region(const std::string& text, const std::string& name, const std::string& content);

// What each generated file of the source tree at `root` should hold.
std::map<std::filesystem::path, std::string> published_pages(const std::filesystem::path& root);

}  // namespace fusebench::tables
