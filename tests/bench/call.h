// Running the built bench_all from a folder of the test's own.
#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <string>

#include "reports/files.h"
#include "reports/result.h"

namespace fusebench {

class BenchAll : public testing::Test {
 protected:
  // Each returns the exit code, or 128 plus a signal's number, and fills out_ and err_.
  int shell(const std::string& command);
  int call(const std::string& flags);

  // With faults_plugin.cpp's model, for those of its candidates that the regular expression names.
  int call_twice(const std::string& candidates, const std::string& flags = "--device=cpu");

  std::filesystem::path file(const std::string& name) const { return folder_.path() / name; }
  std::string contents(const std::string& name) const;
  Report report() const;
  CaseResult result(const std::string& candidate) const;
  static std::filesystem::path built(const std::string& name);

  std::string out_;
  std::string err_;

 private:
  TemporaryFolder folder_;
};

MATCHER_P2(Says, check, words, "") {
  return arg.check == check && arg.message.find(words) != std::string::npos;
}

inline void PrintTo(const Finding& finding, std::ostream* out) {
  *out << finding.check << ": " << finding.message;
}

}  // namespace fusebench
