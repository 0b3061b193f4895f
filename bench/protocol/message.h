// What a worker tells the driver, on a descriptor of its own: candidates are free to print what they like.
// A message is one byte for its kind, its text, and a zero byte.
#pragma once

namespace fusebench {

inline constexpr int kChannelDescriptor = 3;

enum class Message : char {
  stage = 's',      // what the worker is doing now, to complete "while ..."
  compiling = 'c',  // likewise, but the time counts against the deadline for compiling
  remark = 'm',     // for the user
  report = 'r',     // JSON: the list of cases, or the one case that was run
  refusal = 'x',    // why the call is bad
};

}  // namespace fusebench
