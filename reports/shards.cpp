#include "reports/shards.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <span>
#include <stdexcept>

#include "reports/json.h"
#include "reports/summary.h"
#include "reports/text.h"

namespace fusebench {
namespace {

constexpr size_t kMaxNamedShards = 20;

Shard shard_of(const Source& file) { return file.report.shard.value_or(Shard{}); }

void check_belongs(const Source& file, const Source& first) {
  const auto same = [&](std::string_view what, std::string Environment::*field) {
    const std::string& mine = file.report.environment.*field;
    const std::string& theirs = first.report.environment.*field;
    if (mine == theirs) return;
    throw std::runtime_error(fmt::format("{} and {} are not shards of one run: their {} differs ({}, {})",
                                         first.name, file.name, what, theirs, mine));
  };
  same("commit", &Environment::commit);
  same("device", &Environment::device_name);
}

std::string absent_shards(const std::set<int64_t>& present, int64_t count) {
  std::vector<std::string> absent;
  for (int64_t index = 1; index <= count && absent.size() < kMaxNamedShards; ++index) {
    if (!present.contains(index)) absent.push_back(fmt::format("{}/{}", index, count));
  }
  return absent.empty() ? "" : "missing shard " + join(absent, ", ");
}

Source join_series(std::span<Source> files) {
  const Shard split = shard_of(files.front());
  Source whole{.report = {.environment = files.front().report.environment}};
  std::set<int64_t> present;
  std::set<std::string> ids;
  for (Source& file : files) {
    if (!present.insert(shard_of(file).index).second) {
      throw std::runtime_error(
          fmt::format("{}: shard {}/{} is repeated", file.name, shard_of(file).index, split.count));
    }
    check_belongs(file, files.front());
    whole.report.complete = whole.report.complete && file.report.complete;
    for (CaseResult& result : file.report.cases) {
      if (!ids.insert(result.id).second) {
        throw std::runtime_error(fmt::format("{}: {} is in another shard too", file.name, result.id));
      }
      whole.report.cases.push_back(std::move(result));
    }
  }
  whole.name = files.front().name + (files.size() > 1 ? fmt::format(" and {} more", files.size() - 1) : "");
  whole.missing = absent_shards(present, split.count);
  if (whole.missing.empty() && whole.report.complete && std::ssize(ids) < split.total_cases) {
    whole.missing = fmt::format("the shards hold {} of {} cases", ids.size(), split.total_cases);
  }
  std::ranges::sort(whole.report.cases, {}, &CaseResult::id);
  return whole;
}

}  // namespace

std::vector<std::string> warnings(const Source& source) {
  std::vector<std::string> lines;
  if (!source.missing.empty()) lines.push_back(fmt::format("{}: {}", source.name, source.missing));
  if (!source.report.complete) lines.push_back(source.name + " is incomplete: its run ended early");
  if (source.report.cases.empty()) lines.push_back(source.name + " is empty: it has no cases");
  return lines;
}

std::vector<Source> join_shards(std::vector<Source> files) {
  std::vector<Source> sources;
  int64_t previous_count = 0;
  for (auto first = files.begin(); first != files.end();) {
    const int64_t count = shard_of(*first).count;
    auto last = first + 1;
    while (last != files.end() && last - first < count && shard_of(*last).count == count) ++last;
    sources.push_back(count == 1 ? std::move(*first) : join_series({first, last}));
    // One file too many starts a series of its own, and cannot be told from what is left of another run.
    if (!sources.back().missing.empty() && count == previous_count) {
      sources.back().missing += ", unless it is a repeated shard of the run before it";
    }
    previous_count = count;
    first = last;
  }
  return sources;
}

std::vector<Source> read_sources(const std::vector<std::string>& paths) {
  std::vector<Source> files;
  for (const std::string& path : paths) {
    files.push_back({.name = path, .report = read_report(path)});
    for (CaseResult& result : files.back().report.cases) {
      if (result.status != Status::ok || !result.speedup) summarize(result);
    }
  }
  return join_shards(std::move(files));
}

}  // namespace fusebench
