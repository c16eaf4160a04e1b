#include "adapters/slurm/held_job.hpp"

#include <fcntl.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <sstream>
#include <stdexcept>

namespace weft::slurm {
namespace {

/// The end for reading comes first.
std::array<base::Fd, 2> open_pipe() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw std::runtime_error("cannot make a pipe");
  return {base::Fd(ends[0]), base::Fd(ends[1])};
}

}  // namespace

HeldJob::HeldJob(std::vector<std::string> command, char* const* environment) {
  std::vector<char*> argv;
  argv.reserve(command.size() + 1);
  for (std::string& word : command) argv.push_back(word.data());
  argv.push_back(nullptr);
  auto [input, lifeline] = open_pipe();
  auto [output, its_output] = open_pipe();
  pid_ = ::fork();
  if (pid_ < 0) throw std::runtime_error("cannot start " + command.front());
  if (pid_ == 0) {
    // This one's work begins when the job's other processes have ended.
    for (const int signal : job_signals) std::signal(signal, SIG_IGN);
    ::dup2(input.get(), STDIN_FILENO);
    ::dup2(its_output.get(), STDOUT_FILENO);
    ::close_range(STDERR_FILENO + 1, ~0U, 0);
    ::execve(argv.front(), argv.data(), environment);
    std::perror(argv.front());
    ::_exit(127);
  }
  lifeline_ = std::move(lifeline);
  its_output.reset();
  read_variables(output);
}

/// Lines of NAME=VALUE, and then an empty one.
void HeldJob::read_variables(const base::Fd& output) {
  std::string text;
  while (!text.ends_with("\n\n")) {
    std::array<char, 512> buffer{};
    const ssize_t count = ::read(output.get(), buffer.data(), buffer.size());
    if (count > 0) text.append(buffer.data(), count);
    if (count > 0 || (count < 0 && errno == EINTR)) continue;
    end();
    throw std::runtime_error("the job gets no memory or scratch");
  }
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line) && !line.empty();)
    variables_.emplace_back(line.substr(0, line.find('=')), line.substr(line.find('=') + 1));
}

void HeldJob::note_failure() const noexcept {
  [[maybe_unused]] const ssize_t written = ::write(lifeline_.get(), "1", 1);
}

bool HeldJob::end() noexcept {
  lifeline_.reset();
  int status = 0;
  while (pid_ > 0 && ::waitpid(pid_, &status, 0) < 0 && errno == EINTR) continue;
  pid_ = -1;
  return status == 0;
}

void HeldJob::disown() noexcept {
  pid_ = -1;
  lifeline_.reset();
}

}  // namespace weft::slurm
