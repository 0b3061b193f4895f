#pragma once

#include <string>

#include "bench/models/registry.h"

namespace fusebench::worker {

// The library stays loaded. Throws std::invalid_argument, naming the file, if it is no plug-in, was built for
// another API version, torch or C++ ABI, or adds something that the registry refuses.
void load_plugin(const std::string& path, Registry& registry);

}  // namespace fusebench::worker
