// The processes that `weft` starts, and the signals that it waits for.
#pragma once

#include <sys/signalfd.h>
#include <sys/types.h>

#include <csignal>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/environment.hpp"
#include "base/fd.hpp"

namespace weft::cli {

/// For this process and those that it starts. Throws on failure.
void export_variable(const char* name, const std::string& value, base::IfSet if_set = base::IfSet::replace);

/// From what `waitpid` gives: the exit code, or 128 plus the signal.
int shell_status(int raw) noexcept;

/// As in a shell, the status is 127 if the program is not found and 126 if it cannot be run. A byte is then
/// written to `failure`.
[[noreturn]] void become(std::vector<std::string> words, int failure = -1);

struct Pipe {
  static Pipe open();

  base::Fd reader;
  base::Fd writer;
};

/// Blocks SIGCHLD and the signals that would end this process, for good, and delivers them in turn.
class Signals {
 public:
  Signals();

  /// Polls readable while a signal waits.
  int fd() const noexcept { return fd_.get(); }
  signalfd_siginfo next() const;
  /// Whether a command that this process stands for should be sent it.
  static bool needs_passing_on(const signalfd_siginfo& signal) noexcept;
  /// The mask that this process started with.
  const sigset_t& original_mask() const noexcept { return original_mask_; }

 private:
  sigset_t original_mask_{};
  base::Fd fd_;
};

/// Runs `work` in a child, which can so clean up after this process is killed, and passes signals on to that.
/// `report` fails once this process is gone. Returns, in both processes, the status that `work` returns, or
/// here one that it writes to `report` sooner. `what` names the child in messages.
int run_behind(const char* what, const std::function<int(const Signals& signals, base::Fd report)>& work);

/// The kernel kills it when this process dies. The main thread must make it.
class Child {
 public:
  /// A daemon is kept from the terminal, so that Ctrl-C does not end it under the command that uses it.
  struct Daemon {
    int output;    ///< becomes its stdout
    int lifeline;  ///< stays open for as long as it lives; -1 for none
  };

  Child(std::vector<std::string> words, const Signals& signals, std::optional<Daemon> daemon = {});
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  /// Asks it to end, and kills it if it does not.
  ~Child();

  pid_t pid() const noexcept { return pid_; }
  void signal(int number) const noexcept;
  /// Once it has ended: its `shell_status`.
  std::optional<int> status() noexcept;
  int wait() noexcept;
  /// Once it has ended: whether the program was run at all.
  bool has_run() const noexcept;

 private:
  pid_t pid_;
  base::Fd failure_;
  std::optional<int> status_;
};

}  // namespace weft::cli
