#include "bench/harness/spawn.hpp"

#include <sys/prctl.h>

#include <csignal>

#include "base/error.hpp"
#include "bench/harness/cores.hpp"

namespace weft::bench {
namespace {

std::vector<char*> pointers_to(const Words& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const auto& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

bool redirect(int from, int to) { return from == to || dup2(from, to) >= 0; }

}  // namespace

pid_t spawn(const Launch& launch) {
  const auto words = pointers_to(launch.command);
  const auto variables = launch.environment ? pointers_to(*launch.environment) : std::vector<char*>();

  const pid_t parent = getpid();
  const pid_t pid = fork();
  if (pid < 0) base::fail_system("start " + launch.command.front());
  if (pid > 0) return pid;

  // In its own group it misses the terminal's interrupt, and this process ends it in good order.
  const bool set_up = setpgid(0, 0) == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent &&
                      pin_to(launch.core) && redirect(launch.input, STDIN_FILENO) &&
                      redirect(launch.output, STDOUT_FILENO) && redirect(launch.errors, STDERR_FILENO);
  if (set_up && std::signal(SIGTTOU, SIG_IGN) != SIG_ERR) {
    execvpe(words.front(), words.data(), launch.environment ? variables.data() : environ);
  }
  _exit(127);
}

}  // namespace weft::bench
