// The tables and charts as one HTML page, which has no script and fetches nothing.
#pragma once

#include "reports/shards.h"

namespace fusebench::tables {

std::string to_page(const std::vector<Source>& sources, const std::vector<double>& fast_p);

}  // namespace fusebench::tables
