// Whole files. Errors are std::runtime_error, and name the file and the cause.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace fusebench {

std::string read_file(const std::filesystem::path& path, int64_t max_bytes);

// Writes a temporary file and renames it, so that a failure leaves the old content.
void replace_file(const std::filesystem::path& path, std::string_view content);

// A new folder under the system's temporary one, removed with its content.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace fusebench
