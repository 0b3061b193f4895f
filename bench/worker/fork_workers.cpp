#include "bench/worker/fork_workers.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <deque>
#include <iostream>
#include <system_error>

#include "bench/worker/orphans.h"
#include "bench/worker/standby_signals.h"
#include "bench/worker/warm_up.h"

namespace fusebench::worker {
namespace {

std::atomic<pid_t> living_worker = 0;

std::array<std::atomic<pid_t>, 16> standby_pids{};  // for the signal handlers

void signal_standbys(int number) {
  for (const pid_t pid : standby_pids) {
    if (pid > 0) kill(pid, number);
  }
}

// Returns the worker's wait status. Safe in a signal handler: while a worker lives, we only wait.
int end_worker() {
  const pid_t worker = living_worker;
  if (worker == 0) return 0;
  kill(-worker, SIGKILL);
  kill(worker, SIGKILL);
  int status = 0;
  while (waitpid(worker, &status, 0) < 0 && errno == EINTR) {
  }
  living_worker = 0;
  end_children([](pid_t child) { return std::count(standby_pids.begin(), standby_pids.end(), child) > 0; });
  return status;
}

void become_worker(pid_t launcher) {
  setpgid(0, 0);
  for (const int number : {kResumeStandbys, kStopStandbys}) std::signal(number, SIG_DFL);
  std::signal(SIGHUP, [](int) { kill(0, SIGKILL); });
  prctl(PR_SET_PDEATHSIG, SIGHUP);
  if (getppid() != launcher) _exit(1);
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
}

pid_t fork_or_throw(const Host& host, const Options& options) {
  const pid_t launcher = getpid();
  const pid_t worker = host.fork(options);
  if (worker < 0) throw std::system_error(errno, std::generic_category(), "cannot start a worker");
  if (worker == 0) become_worker(launcher);
  return worker;
}

// `request` is the driver's line.
Options accept(const std::string& request, Channel& channel) {
  const size_t space = request.find(' ');
  channel.seal_with(request.substr(0, space));
  return parse_options(from_line(request.substr(space + 1))).value();
}

class Standbys {
 public:
  // Returns, only in a standby, the request that it was handed.
  std::optional<std::string> fill(const Host& host, const Options& options) {
    signal_standbys(SIGCONT);
    while (std::ssize(waiting_) < std::min(options.standbys, std::ssize(standby_pids))) {
      std::array<int, 2> ends{};
      if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) break;
      waiting_.push_back({.pid = fork_or_throw(host, options), .line = ends[0]});
      if (waiting_.back().pid == 0) return stand_by(ends[1], host, options);
      close(ends[1]);
      publish();
    }
    return std::nullopt;
  }

  // The standby that took the request, or 0 if none could.
  pid_t hand_over(const std::string& request) {
    if (waiting_.empty()) return 0;
    const auto [pid, line] = waiting_.front();
    waiting_.pop_front();
    publish();
    char ready = 0;
    const bool took_it = recv(line, &ready, 1, 0) == 1 &&
                         send(line, request.data(), request.size(), MSG_NOSIGNAL) == std::ssize(request);
    close(line);
    living_worker = pid;
    if (!took_it) end_worker();
    return took_it ? pid : 0;
  }

  // In a child, which must not keep the launcher's ends open.
  void forget() {
    for (const Standby& standby : std::exchange(waiting_, {})) close(standby.line);
  }

 private:
  struct Standby {
    pid_t pid;
    int line;
  };

  void publish() const {
    for (size_t i = 0; i < standby_pids.size(); ++i)
      standby_pids.at(i) = i < waiting_.size() ? waiting_[i].pid : 0;
  }

  std::string stand_by(int line, const Host& host, const Options& options) {
    forget();
    prctl(PR_SET_PDEATHSIG, SIGKILL);  // a stopped process runs no handler
    warm_up_gpu(/*with_convolutions=*/!options.problem_key.empty());
    host.warm_up();
    std::string request;
    std::array<char, 4096> bytes{};
    send(line, "r", 1, MSG_NOSIGNAL);
    for (ssize_t count = 0; (count = recv(line, bytes.data(), bytes.size(), 0)) > 0;)
      request.append(bytes.data(), count);
    close(line);
    if (request.empty()) _exit(0);
    prctl(PR_SET_PDEATHSIG, SIGHUP);
    return request;
  }

  std::deque<Standby> waiting_;
};

}  // namespace

Options fork_workers(Channel& channel, const Host& host) {
  adopt_orphans();
  // The driver sends this to stop us, and has arranged for it when it dies.
  std::signal(SIGHUP, [](int) {
    end_worker();
    _exit(0);
  });
  std::signal(kResumeStandbys, [](int) { signal_standbys(SIGCONT); });
  std::signal(kStopStandbys, [](int) { signal_standbys(SIGSTOP); });
  const auto start = [&](const std::string& request) {
    Options options = accept(request, channel);
    channel.send(Message::stage, "starting");
    return options;
  };
  Standbys standbys;
  for (std::string request; std::getline(std::cin, request);) {
    const Options options = accept(request, channel);
    const bool wants_standby = options.standbys > 0 && !options.case_id.empty();
    if (const auto handed = wants_standby ? standbys.fill(host, options) : std::nullopt)
      return start(*handed);
    pid_t worker = wants_standby ? standbys.hand_over(request) : 0;
    if (worker == 0) {
      if (!options.case_id.empty()) signal_standbys(SIGSTOP);
      worker = fork_or_throw(host, options);
    }
    if (worker == 0) {
      standbys.forget();
      return start(request);
    }
    living_worker = worker;
    // It is left unreaped until its group is killed, so that the group's number cannot pass to another.
    siginfo_t info{};
    while (waitid(P_PID, static_cast<id_t>(worker), &info, WEXITED | WNOWAIT) < 0 && errno == EINTR) {
    }
    channel.send(Message::ended, std::to_string(end_worker()));
    if (const auto handed = wants_standby ? standbys.fill(host, options) : std::nullopt)
      return start(*handed);
  }
  _exit(0);
}

}  // namespace fusebench::worker
