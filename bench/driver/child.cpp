#include "bench/driver/child.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstring>
#include <iostream>
#include <system_error>
#include <utility>

namespace fusebench::driver {
namespace {

constexpr int kPollMs = 20;
constexpr size_t kLastWordsBytes = 600;
constexpr size_t kMostEchoedBytes = size_t{1} << 20;  // a candidate may print in every one of its calls

std::atomic<int> caught_signal = 0;

class Pipe {
 public:
  Pipe() {
    if (pipe2(ends_.data(), O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category(), "pipe");
    fcntl(ends_[0], F_SETFL, O_NONBLOCK);
  }
  ~Pipe() {
    for (const int end : ends_) close(end);
  }
  Pipe(const Pipe&) = delete;
  Pipe& operator=(const Pipe&) = delete;

  int read_end() const { return ends_[0]; }
  int write_end() const { return ends_[1]; }

  // All that the pipe holds now.
  std::string take() const {
    std::string bytes(size_t{1} << 16, '\0');
    bytes.resize(static_cast<size_t>(std::max<ssize_t>(read(ends_[0], bytes.data(), bytes.size()), 0)));
    return bytes;
  }

 private:
  std::array<int, 2> ends_{};
};

[[noreturn]] void become_child(std::vector<std::string> command, pid_t parent, int output, int channel) {
  setpgid(0, 0);
  std::signal(SIGHUP, SIG_DFL);
  prctl(PR_SET_PDEATHSIG, SIGHUP);
  if (getppid() != parent) _exit(1);
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  dup2(output, STDOUT_FILENO);
  dup2(output, STDERR_FILENO);
  dup2(channel, kChannelDescriptor);
  std::vector<char*> argv(command.size() + 1);
  for (size_t i = 0; i < command.size(); ++i) argv[i] = command[i].data();
  execvp(argv[0], argv.data());
  std::perror(argv[0]);
  _exit(127);
}

class Child {
 public:
  Child(const std::vector<std::string>& command, const std::function<void(const std::string&)>& on_stage)
      : on_stage_(on_stage) {
    const pid_t parent = getpid();
    pid_ = fork();
    if (pid_ < 0) throw std::system_error(errno, std::generic_category(), "fork");
    if (pid_ == 0) become_child(command, parent, output_.write_end(), channel_.write_end());
    setpgid(pid_, pid_);
  }

  Outcome follow(const Deadlines& deadlines) {
    Deadlines spent;
    auto then = std::chrono::steady_clock::now();
    std::string cause;
    while (!has_exited() && !outcome_.report && !outcome_.refusal && caught_signal == 0 && cause.empty()) {
      std::array<pollfd, 2> pipes{{{output_.read_end(), POLLIN, 0}, {channel_.read_end(), POLLIN, 0}}};
      poll(pipes.data(), pipes.size(), kPollMs);
      const auto now = std::chrono::steady_clock::now();
      (compiling_ ? spent.compiling_seconds : spent.running_seconds) +=
          std::chrono::duration<double>(now - std::exchange(then, now)).count();
      listen();
      if (spent.running_seconds > deadlines.running_seconds) {
        cause = fmt::format("passed --timeout={:g}", deadlines.running_seconds);
      } else if (spent.compiling_seconds > deadlines.compiling_seconds) {
        cause = fmt::format("passed --compile-timeout={:g}", deadlines.compiling_seconds);
      }
    }
    outcome_.timed_out = !cause.empty();
    const std::string death = end();
    listen();
    outcome_.ending = fmt::format("the worker {} while {}", outcome_.timed_out ? cause : death, stage_);
    const size_t last = last_words_.find_last_not_of(" \n");
    if (last != std::string::npos) outcome_.ending += "; it last printed: " + last_words_.substr(0, last + 1);
    return outcome_;
  }

 private:
  // The child is left unreaped, so that the number of its process group cannot pass to another.
  bool has_exited() const {
    siginfo_t info{};
    return waitid(P_PID, static_cast<id_t>(pid_), &info, WEXITED | WNOHANG | WNOWAIT) != 0 ||
           info.si_pid != 0;
  }

  // Returns how the child ended.
  std::string end() const {
    kill(-pid_, SIGKILL);
    kill(pid_, SIGKILL);
    int status = 0;
    while (waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
    }
    if (WIFEXITED(status)) return fmt::format("exited with code {} and no result", WEXITSTATUS(status));
    const int number = WTERMSIG(status);
    return fmt::format("died of signal {} ({}{})", number, strsignal(number),
                       number == SIGKILL ? ", perhaps out of memory" : "");
  }

  void listen() {
    const std::string printed = output_.take();
    if (echoed_ < kMostEchoedBytes) std::cerr << printed;
    echoed_ += printed.size();
    last_words_ += printed;
    last_words_.erase(0, last_words_.size() - std::min(last_words_.size(), kLastWordsBytes));
    for (const char byte : channel_.take()) {
      if (byte != '\0') {
        message_ += byte;
      } else if (!message_.empty()) {
        handle(static_cast<Message>(message_.front()), message_.substr(1));
        message_.clear();
      }
    }
  }

  void handle(Message kind, const std::string& text) {
    switch (kind) {
      case Message::stage:
      case Message::compiling:
        compiling_ = kind == Message::compiling;
        stage_ = text;
        on_stage_(text);
        break;
      case Message::remark:
        std::cerr << "bench_all: " << text << '\n';
        break;
      case Message::report:
        outcome_.report = text;
        break;
      case Message::refusal:
        outcome_.refusal = text;
        break;
    }
  }

  const std::function<void(const std::string&)>& on_stage_;
  Pipe output_;
  Pipe channel_;
  pid_t pid_ = -1;
  Outcome outcome_;
  std::string message_;
  std::string stage_ = "starting";
  bool compiling_ = false;
  std::string last_words_;
  size_t echoed_ = 0;
};

}  // namespace

Outcome run_child(const std::vector<std::string>& command, const Deadlines& deadlines,
                  const std::function<void(const std::string&)>& on_stage) {
  return Child(command, on_stage).follow(deadlines);
}

void catch_interruptions() {
  const auto handler = [](int number) { caught_signal = number; };
  std::signal(SIGINT, handler);
  std::signal(SIGTERM, handler);
  if (std::signal(SIGHUP, handler) == SIG_IGN) std::signal(SIGHUP, SIG_IGN);  // under nohup
  std::signal(SIGCHLD, SIG_DFL);  // ignored, it would take the children's exit statuses with it
}

int interruption() { return caught_signal; }

}  // namespace fusebench::driver
