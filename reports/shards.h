// Putting the reports of --shard=I/N back together.
#pragma once

#include <string>
#include <vector>

#include "reports/result.h"

namespace fusebench {

// One whole measurement: a report, or the shards of one.
struct Source {
  std::string name;  // of its file or files
  Report report;
  std::string missing;  // says which shards or cases are absent; empty when none is
};

// What the reader must know of a source: that it is incomplete, empty or short of a shard.
std::vector<std::string> warnings(const Source& source);

// Joins each series of consecutive shards into one source; a report that is no shard stays as it is.
// Throws on a repeated shard, and on shards from different commits or devices.
std::vector<Source> join_shards(std::vector<Source> files);

// Reads and joins. Summaries are filled in where absent, and removed from cases that are not ok.
std::vector<Source> read_sources(const std::vector<std::string>& paths);

}  // namespace fusebench
