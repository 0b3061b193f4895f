#include "bench/worker/channel.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <iostream>

namespace fusebench::worker {

Channel::Channel(int descriptor) : descriptor_(descriptor) {
  if (descriptor_ < 0) return;
  fcntl(descriptor_, F_SETFD, FD_CLOEXEC);
  // The driver has put us in a process group of our own, and arranged for this signal when it dies.
  if (getpgrp() == getpid()) std::signal(SIGHUP, [](int) { kill(0, SIGKILL); });
}

void Channel::send(Message kind, std::string text) {
  if (kind == Message::stage) stage_ = text;
  if (descriptor_ < 0) {
    (kind == Message::report ? std::cout : std::cerr) << text << '\n';
    return;
  }
  std::ranges::replace(text, '\0', ' ');
  dprintf(descriptor_, "%c%s%c", static_cast<char>(kind), text.c_str(), '\0');
}

void Channel::resume() { send(Message::stage, stage_); }

int Channel::finish(int exit_code) const {
  if (descriptor_ < 0) return exit_code;
  std::fflush(nullptr);
  std::_Exit(exit_code);
}

}  // namespace fusebench::worker
