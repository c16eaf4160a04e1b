#include "tests/support/process.hpp"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <poll.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <system_error>
#include <thread>

#include "tests/support/files.hpp"

namespace weft::test {
namespace {

int checked(int result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return result;
}

struct Pipe {
  Pipe() {
    std::array<int, 2> ends{};
    checked(::pipe2(ends.data(), O_CLOEXEC), "pipe2");
    read = base::Fd(ends[0]);
    write = base::Fd(ends[1]);
  }
  base::Fd read, write;
};

std::vector<char*> pointers(std::vector<std::string>& words) {
  std::vector<char*> list;
  list.reserve(words.size() + 1);
  for (std::string& word : words) list.push_back(word.data());
  list.push_back(nullptr);
  return list;
}

bool has_sanitizer_report(const std::string& text) {
  return text.find("Sanitizer:") != std::string::npos || text.find(": runtime error: ") != std::string::npos;
}

#if defined(__SANITIZE_ADDRESS__)
constexpr bool malloc_survives_fork = false;
#else
constexpr bool malloc_survives_fork = true;
#endif

bool other_threads_sleep() {
  const std::string own = std::to_string(::gettid());
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    if (task.path().filename() == own) continue;
    std::ifstream status(task.path() / "status");
    for (std::string line; std::getline(status, line);) {
      if (line.starts_with("State:\tR") || line.starts_with("State:\tD")) return false;
    }
  }
  return true;
}

// GCC 12's AddressSanitizer does not take its allocator's locks around a fork, as the C library does.
// The child would wait for ever for one that another thread held, typically one that was just starting.
void let_other_threads_leave_malloc() {
  const auto deadline = Clock::now() + std::chrono::seconds(1);
  while (!other_threads_sleep() && Clock::now() < deadline)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

// Everything is laid out before the fork: the child of a threaded process may not allocate.
class Exec {
 public:
  explicit Exec(const Command& command) : words_(command.argv), directory_(command.directory) {
    for (const auto& [name, value] : current_environment() + command.environment) {
      if (!value.empty()) variables_.push_back(std::string(name).append("=").append(value));
    }
    argv_ = pointers(words_);
    envp_ = pointers(variables_);
  }

  int operator()() const {
    if (directory_.empty() || ::chdir(directory_.c_str()) == 0)
      ::execvpe(argv_[0], argv_.data(), envp_.data());
    std::perror(argv_[0]);
    return 127;
  }

 private:
  std::vector<std::string> words_, variables_;
  std::string directory_;
  std::vector<char*> argv_, envp_;
};

}  // namespace

Process::Process(const Command& command)
    : Process(command.argv.at(0), command.before_exec, std::cref(static_cast<const Exec&>(Exec(command)))) {}

Process Process::fork(const std::function<int()>& body) {
  if (!malloc_survives_fork) let_other_threads_leave_malloc();
  return {"the forked child", nullptr, body};
}

Process::Process(std::string name, const std::function<void()>& prepare, const std::function<int()>& body)
    : name_(std::move(name)), errors_(checked(::memfd_create("stderr", MFD_CLOEXEC), "memfd_create")) {
  // A file, so that a child that logs a lot never blocks on it.
  checked(::fcntl(errors_.get(), F_SETFL, O_APPEND), "fcntl");
  std::signal(SIGPIPE, SIG_IGN);
  std::fflush(nullptr);
  Pipe in, out;
  const pid_t parent = ::getpid();
  pid_ = checked(::fork(), "fork");
  if (pid_ != 0) {
    input_ = std::move(in.write);
    output_ = std::move(out.read);
    return;
  }

  ::dup2(in.read.get(), STDIN_FILENO);
  ::dup2(out.write.get(), STDOUT_FILENO);
  ::dup2(errors_.get(), STDERR_FILENO);
  in.write.reset();
  std::signal(SIGPIPE, SIG_DFL);
  try {
    if (prepare) prepare();
    // The kernel hangs up on all of an orphaned group that has a stopped member, and a runner's group may be
    // orphaned and hold other tests. The child may have a session of its own already.
    ::setpgid(0, 0);
    // After `prepare`, because a change of user clears it.
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (::getppid() == parent) ::_exit(body());
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
  }
  ::_exit(125);
}

Process::Process(Process&& other) noexcept
    : name_(std::move(other.name_)),
      pid_(other.pid_),
      status_(std::exchange(other.status_, 0)),
      input_(std::move(other.input_)),
      output_(std::move(other.output_)),
      errors_(std::move(other.errors_)),
      unread_(std::move(other.unread_)) {}

Process::~Process() {
  signal(SIGKILL);
  if (!status_) ::waitpid(pid_, nullptr, 0);
  // A test may kill the child, or expect it to fail, and would then never see the report.
  if (const std::string text = errors(); has_sanitizer_report(text)) ADD_FAILURE() << name_ << ":\n" << text;
}

void Process::write(std::string_view text) {
  while (!text.empty()) {
    const ssize_t size = ::write(input_.get(), text.data(), text.size());
    if (size < 0 && errno != EINTR) return;
    if (size > 0) text.remove_prefix(size);
  }
}

bool Process::read_more(Clock::time_point deadline) {
  pollfd readable{output_.get(), POLLIN, 0};
  while (::poll(&readable, 1, 20) <= 0) {
    if (Clock::now() >= deadline) fail("is still silent at the deadline");
  }
  std::array<char, 65536> bytes{};
  const ssize_t size = ::read(output_.get(), bytes.data(), bytes.size());
  if (size > 0) unread_.append(bytes.data(), size);
  return size > 0;
}

std::string Process::read_line(Clock::duration timeout) {
  const auto deadline = Clock::now() + timeout;
  std::size_t end = 0;
  while ((end = unread_.find('\n')) == std::string::npos) {
    if (!read_more(deadline)) fail("closed its output before the end of a line");
  }
  std::string line = unread_.substr(0, end);
  unread_.erase(0, end + 1);
  return line;
}

std::string Process::errors() const {
  std::string text;
  std::array<char, 4096> bytes{};
  for (ssize_t size = 0; (size = ::pread(errors_.get(), bytes.data(), bytes.size(), text.size())) > 0;) {
    text.append(bytes.data(), size);
  }
  return text;
}

void Process::signal(int number) const noexcept {
  // Once the child is reaped its id may be another process's.
  if (!status_) ::kill(pid_, number);
}

void Process::freeze() {
  siginfo_t info{};
  const auto changed = [&] {
    // Each time, because an exec forgets a stop that another thread took, and ThreadSanitizer gives every
    // forked child such a thread. `thaw` discards the spare ones.
    signal(SIGSTOP);
    return ::waitid(P_PID, pid_, &info, WSTOPPED | WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
  };
  if (!eventually(changed) || info.si_code != CLD_STOPPED) fail("did not stop");
}

void Process::thaw() const noexcept { signal(SIGCONT); }

bool Process::running() {
  int raw = 0;
  if (!status_ && ::waitpid(pid_, &raw, WNOHANG) == pid_) {
    status_ = WIFEXITED(raw) ? WEXITSTATUS(raw) : 128 + WTERMSIG(raw);
  }
  return !status_;
}

int Process::wait(Clock::duration timeout) {
  if (!eventually([&] { return !running(); }, timeout)) fail("is still running at the deadline");
  return *status_;
}

int Process::stop(Clock::duration timeout) {
  signal(SIGTERM);
  thaw();
  return wait(timeout);
}

int Process::kill() {
  signal(SIGKILL);
  return wait();
}

Result Process::finish(std::string_view input, Clock::duration timeout) {
  const auto deadline = Clock::now() + timeout;
  // Fed from another thread, because the child may answer before it has read everything.
  const std::jthread feeder([&] {
    write(input);
    close_input();
  });
  try {
    while (read_more(deadline)) {
    }
    const int status = wait(deadline - Clock::now());
    return {status, std::exchange(unread_, {}), errors()};
  } catch (...) {
    signal(SIGKILL);
    throw;
  }
}

void Process::fail(const std::string& what) const {
  throw std::runtime_error(name_ + ' ' + what + "\nstdout: " + unread_ + "\nstderr: " + errors());
}

// ThreadSanitizer has a thread of its own, with which no process can enter a user namespace.
bool enter_new_network() {
  const std::string user = std::to_string(::geteuid());
  if (::unshare(CLONE_NEWNET) == 0) return true;
  if (::unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0) return false;
  write_file("/proc/self/uid_map", "0 " + user + " 1");
  return true;
}

Result run(const Command& command, std::string_view input, Clock::duration timeout) {
  return Process(command).finish(input, timeout);
}

}  // namespace weft::test
