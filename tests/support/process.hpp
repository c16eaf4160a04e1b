// Child processes. Whatever misses its deadline throws, and the text holds the child's stderr.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.hpp"
#include "tests/support/environment.hpp"
#include "tests/support/wait.hpp"

namespace weft::test {

struct Command {
  std::vector<std::string> argv;        ///< a first word without a slash is looked up in PATH
  Environment environment{};            ///< changes to this process's
  std::string directory{};              ///< by default this process's
  std::function<void()> before_exec{};  ///< runs in the forked child, so it keeps to system calls
};

/// How a process ended, and what it wrote.
struct Result {
  int status = 0;  ///< as a shell gives it: the exit code, or 128 plus the signal
  std::string out;
  std::string err;
};

/// A child with pipes on stdin and stdout. It is killed by the destructor, and when the thread that
/// started it ends. A sanitizer's report on its stderr fails the test.
class Process {
 public:
  explicit Process(const Command& command);
  /// Forks without exec. The child ends with `_exit(body())`, or with 125 if that throws.
  static Process fork(const std::function<int()>& body);

  Process(Process&& other) noexcept;
  Process& operator=(Process&&) = delete;
  ~Process();

  pid_t pid() const noexcept { return pid_; }

  /// To stdin. What a child has stopped reading is dropped.
  void write(std::string_view text);
  void close_input() noexcept { input_.reset(); }
  /// The next line of stdout, without its newline. Throws if stdout ends first.
  std::string read_line(Clock::duration timeout = patience);
  /// All of stderr so far.
  std::string errors() const;

  void signal(int number) const noexcept;
  /// Sends SIGSTOP, and returns when every thread has stopped.
  void freeze();
  void thaw() const noexcept;

  bool running();
  /// Whether one of these calls has seen it end.
  bool reaped() const noexcept { return status_.has_value(); }
  /// All three return Result::status. `stop` sends SIGTERM and `kill` SIGKILL.
  int wait(Clock::duration timeout = patience);
  int stop(Clock::duration timeout = patience);
  int kill();
  /// Writes `input`, closes stdin, reads the rest of stdout, and waits.
  Result finish(std::string_view input = {}, Clock::duration timeout = patience);

 private:
  Process(std::string name, const std::function<void()>& prepare, const std::function<int()>& body);
  bool read_more(Clock::time_point deadline);
  [[noreturn]] void fail(const std::string& what) const;

  std::string name_;
  pid_t pid_ = -1;
  std::optional<int> status_;
  base::Fd input_, output_, errors_;
  std::string unread_;
};

/// For a forked child, which is then root in a network namespace of its own. False if it may not have one.
bool enter_new_network();

/// Runs a command to its end.
Result run(const Command& command, std::string_view input = {}, Clock::duration timeout = patience);

}  // namespace weft::test
