#include "bench/worker/channel.h"

#include <fcntl.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <iostream>

namespace fusebench::worker {

Channel::Channel(int descriptor) : descriptor_(descriptor) {
  if (descriptor_ >= 0) fcntl(descriptor_, F_SETFD, FD_CLOEXEC);
}

void Channel::send(Message kind, std::string text) {
  if (kind == Message::stage) stage_ = text;
  if (descriptor_ < 0) {
    (kind == Message::report ? std::cout : std::cerr) << text << '\n';
    return;
  }
  for (const char reserved : {'\0', kMessageStart, kMessageEnd}) std::ranges::replace(text, reserved, ' ');
  dprintf(descriptor_, "%c%c%s%c", kMessageStart, static_cast<char>(kind), text.c_str(), kMessageEnd);
}

void Channel::resume() { send(Message::stage, stage_); }

int Channel::finish(int exit_code) const {
  if (descriptor_ < 0) return exit_code;
  std::fflush(nullptr);
  std::_Exit(exit_code);
}

}  // namespace fusebench::worker
