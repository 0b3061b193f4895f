// One worker process, from its start to its end.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "bench/protocol/message.h"

namespace fusebench::driver {

struct Deadlines {
  double running_seconds = 0;
  double compiling_seconds = 0;
};

struct Outcome {
  std::optional<std::string> report;  // JSON
  std::optional<std::string> refusal;
  bool timed_out = false;
  std::string
      ending;  // with neither a report nor a refusal: how it ended, in which stage, and its last words
};

// Runs `command` in a process group of its own, which is killed afterwards. What it prints goes to our
// standard error, and so do its remarks. `on_stage` hears what it is doing.
Outcome run_child(const std::vector<std::string>& command, const Deadlines& deadlines,
                  const std::function<void(const std::string&)>& on_stage);

// From now on, Ctrl-C and the like end the running child and set interruption().
void catch_interruptions();

// The signal's number, or 0.
int interruption();

}  // namespace fusebench::driver
