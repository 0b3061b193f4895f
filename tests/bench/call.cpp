#include "tests/bench/call.h"

#include <sys/wait.h>

#include <cstdlib>
#include <stdexcept>

#include "reports/json.h"
#include "reports/text.h"

namespace fusebench {

std::filesystem::path BenchAll::built(const std::string& name) {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() / name;
}

int BenchAll::shell(const std::string& command) {
  const std::string line =
      "cd " + shell_quote(folder_.path().string()) + " && ulimit -c 0 && exec " + command + " >out 2>err";
  const int status = std::system(line.c_str());
  out_ = contents("out");
  err_ = contents("err");
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int BenchAll::call(const std::string& flags) {
  return shell(shell_quote(built("bench_all").string()) + " " + flags);
}

int BenchAll::call_twice(const std::string& candidates, const std::string& flags) {
  return call("--plugin=" + shell_quote(built("libfusebench_test_faults.so").string()) +
              " --benchmark_min_time=6x --benchmark_min_warmup_time=0 '--benchmark_filter=^twice/.*/(" +
              candidates + ")$' " + flags);
}

std::string BenchAll::contents(const std::string& name) const {
  return read_file(file(name), kMaxReportBytes);
}

Report BenchAll::report() const { return read_report(file("fusebench-report.json")); }

CaseResult BenchAll::result(const std::string& candidate) const {
  for (const CaseResult& found : report().cases) {
    if (found.candidate == candidate) return found;
  }
  throw std::runtime_error("no case of " + candidate + " in the report; bench_all said:\n" + err_);
}

}  // namespace fusebench
