#include "bench/harness/server.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <optional>
#include <thread>

#include "base/error.hpp"
#include "base/fd.hpp"
#include "base/installation.hpp"
#include "bench/harness/patience.hpp"
#include "bench/harness/spawn.hpp"

namespace weft::bench {
namespace {

using namespace std::chrono_literals;

constexpr int start_timeout_ms = 60'000;
constexpr std::string_view ready_prefix = "ready ";

std::optional<std::string> read_line(const base::Fd& input) {
  std::string line;
  pollfd readable{input.get(), POLLIN, 0};
  for (char letter = 0; poll(&readable, 1, start_timeout_ms) == 1 && read(input.get(), &letter, 1) == 1;) {
    if (letter == '\n') return line;
    line += letter;
  }
  return std::nullopt;
}

}  // namespace

Server::Server(const std::vector<std::string>& command, int core) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) base::fail_system("make a pipe");
  const base::Fd input(ends[0]);
  pid_ = spawn({.command = command, .core = core, .output = base::Fd(ends[1]).get()});

  const auto line = read_line(input);
  if (!line || !line->starts_with(ready_prefix)) {
    stop();
    stop_if_interrupted();
    base::fail(Errc::system, "`{} {}` did not start; its own message, if it had one, is above", command.at(0),
               command.at(1));
  }
  ready_ = line->substr(ready_prefix.size());
}

void Server::stop() const noexcept {
  kill(pid_, SIGTERM);
  thaw();
  const auto deadline = Clock::now() + 10s;
  while (waitpid(pid_, nullptr, WNOHANG) == 0) {
    if (Clock::now() > deadline) kill(pid_, SIGKILL);
    std::this_thread::sleep_for(1ms);
  }
}

void Server::freeze() const {
  kill(pid_, SIGSTOP);
  siginfo_t stopped{};
  waitid(P_PID, pid_, &stopped, WSTOPPED | WEXITED | WNOWAIT);
}

void Server::thaw() const { kill(pid_, SIGCONT); }

bool Server::asleep() const {
  for (const auto& thread : std::filesystem::directory_iterator(fmt::format("/proc/{}/task", pid_))) {
    std::string status;
    std::getline(std::ifstream(thread.path() / "stat"), status);
    if (status.find(") R ") != std::string::npos) return false;
  }
  return true;
}

void Server::await_sleep() const {
  const auto deadline = Clock::now() + 1s;
  while (!asleep() && Clock::now() < deadline) std::this_thread::sleep_for(200us);
}

std::chrono::nanoseconds Server::cpu_time() const {
  clockid_t clock{};
  timespec time{};
  if (clock_getcpuclockid(pid_, &clock) != 0 || clock_gettime(clock, &time) != 0) {
    base::fail(Errc::peer_lost, "cannot read the CPU time of server {}: it has ended", pid_);
  }
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

std::uint64_t Server::peak_bytes() const {
  std::ifstream status(fmt::format("/proc/{}/status", pid_));
  std::string word;
  while (status >> word && word != "VmHWM:") {
  }
  std::uint64_t kib = 0;
  if (!(status >> kib)) base::fail(Errc::peer_lost, "the server has ended");
  return kib << 10;
}

std::string sibling_program(const std::string& name) { return base::installed_program(name); }

}  // namespace weft::bench
