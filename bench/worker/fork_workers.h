// Loading libtorch, let alone Python's torch, takes longer than many a case. So a launcher loads it once and
// forks a worker for each run. The launcher touches no tensor, no GPU and no code of the user's, so a worker
// inherits nothing from the case before it.
#pragma once

#include <sys/types.h>

#include <functional>
#include <string>

#include "bench/worker/channel.h"

namespace fusebench::worker {

// Returns only in a worker, with the line that the driver asked for it by. A worker has a process group of
// its own, which is killed when the worker, the launcher or the driver ends.
std::string fork_workers(Channel& channel, const std::function<pid_t(const std::string& request)>& fork);

}  // namespace fusebench::worker
