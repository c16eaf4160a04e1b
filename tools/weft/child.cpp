#include "tools/weft/child.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <chrono>

#include "base/error.hpp"
#include "tools/weft/report.hpp"

namespace weft::cli {
namespace {

constexpr std::chrono::seconds grace{10};

int stand_for(pid_t child, const char* what, const Signals& signals, const base::Fd& report) {
  std::array waits{pollfd{signals.fd(), POLLIN, 0}, pollfd{report.get(), POLLIN, 0}};
  while (::poll(waits.data(), waits.size(), -1) < 0 || waits[1].revents == 0) {
    if (waits[0].revents == 0) continue;
    if (const auto signal = signals.next(); Signals::needs_passing_on(signal))
      ::kill(child, signal.ssi_signo);
  }
  int status = 0;
  if (::read(report.get(), &status, sizeof status) == sizeof status) return status;
  ::waitpid(child, &status, 0);
  if (WIFSIGNALED(status)) tell(fmt::format("{} was killed by signal {}", what, WTERMSIG(status)));
  return shell_status(status);
}

}  // namespace

void export_variable(const char* name, const std::string& value, base::IfSet if_set) {
  if (!base::set_variable(name, value.c_str(), if_set)) base::fail_system(fmt::format("set {}", name));
}

int shell_status(int raw) noexcept { return WIFSIGNALED(raw) ? 128 + WTERMSIG(raw) : WEXITSTATUS(raw); }

void become(std::vector<std::string> words, int failure) {
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  ::execvp(argv.front(), argv.data());

  const int number = errno;
  tell(fmt::format("cannot run {}: {}", words.front(), base::system_reason(number)));
  [[maybe_unused]] const ssize_t written = ::write(failure, "!", 1);
  ::_exit(number == ENOENT ? 127 : 126);
}

Pipe Pipe::open() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) base::fail_system("make a pipe");
  return {base::Fd(ends[0]), base::Fd(ends[1])};
}

Signals::Signals() {
  // If it is ignored, as a parent may have left it, the kernel discards the children's statuses.
  std::signal(SIGCHLD, SIG_DFL);
  sigset_t awaited;
  ::sigemptyset(&awaited);
  for (const int number : {SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2})
    ::sigaddset(&awaited, number);
  // Under nohup a hang-up stays ignored.
  struct sigaction hang_up {};
  ::sigaction(SIGHUP, nullptr, &hang_up);
  if (hang_up.sa_handler != SIG_IGN) ::sigaddset(&awaited, SIGHUP);

  ::sigprocmask(SIG_BLOCK, &awaited, &original_mask_);
  fd_ = base::Fd(::signalfd(-1, &awaited, SFD_CLOEXEC));
  if (!fd_) base::fail_system("wait for signals");
}

signalfd_siginfo Signals::next() const {
  signalfd_siginfo info{};
  while (::read(fd_.get(), &info, sizeof info) < 0) {
    if (errno != EINTR) base::fail_system("wait for a signal");
  }
  return info;
}

bool Signals::needs_passing_on(const signalfd_siginfo& signal) noexcept {
  // The terminal sends these to the command too, and to many programs a second one means "hurry".
  const bool typed =
      signal.ssi_code == SI_KERNEL && (signal.ssi_signo == SIGINT || signal.ssi_signo == SIGQUIT);
  return signal.ssi_signo != SIGCHLD && !typed;
}

int run_behind(const char* what, const std::function<int(const Signals&, base::Fd)>& work) {
  const Signals signals;
  Pipe report = Pipe::open();
  const pid_t child = ::fork();
  if (child < 0) base::fail_system(fmt::format("start {}", what));
  (child == 0 ? report.reader : report.writer).reset();
  return child == 0 ? work(signals, std::move(report.writer))
                    : stand_for(child, what, signals, report.reader);
}

Child::Child(std::vector<std::string> words, const Signals& signals, std::optional<Daemon> daemon) {
  const pid_t parent = ::getpid();
  Pipe failure = Pipe::open();
  failure_ = std::move(failure.reader);
  pid_ = ::fork();
  if (pid_ < 0) base::fail_system("start " + words.front());
  if (pid_ > 0) return;

  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (::getppid() != parent) ::_exit(1);
  ::sigprocmask(SIG_SETMASK, &signals.original_mask(), nullptr);
  if (daemon) {
    ::setsid();
    ::dup2(::open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    ::dup2(daemon->output, STDOUT_FILENO);
    if (daemon->lifeline >= 0) ::fcntl(daemon->lifeline, F_SETFD, 0);
  }
  become(std::move(words), failure.writer.get());
}

Child::~Child() {
  signal(SIGTERM);
  signal(SIGCONT);
  sigset_t ended;
  ::sigemptyset(&ended);
  ::sigaddset(&ended, SIGCHLD);
  const auto deadline = std::chrono::steady_clock::now() + grace;
  while (!status()) {
    if (std::chrono::steady_clock::now() > deadline) signal(SIGKILL);
    constexpr timespec pause{.tv_sec = 1, .tv_nsec = 0};
    ::sigtimedwait(&ended, nullptr, &pause);
  }
}

void Child::signal(int number) const noexcept {
  if (!status_) ::kill(pid_, number);
}

bool Child::has_run() const noexcept {
  char byte = 0;
  return ::read(failure_.get(), &byte, 1) != 1;
}

int Child::wait() noexcept {
  siginfo_t ended{};
  while (!status()) ::waitid(P_PID, pid_, &ended, WEXITED | WNOWAIT);
  return status_.value_or(0);
}

std::optional<int> Child::status() noexcept {
  int raw = 0;
  if (!status_ && ::waitpid(pid_, &raw, WNOHANG) == pid_) {
    status_ = shell_status(raw);
  }
  return status_;
}

}  // namespace weft::cli
