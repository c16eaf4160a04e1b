// Starting a process that is bound to a core and does not outlive this one.
#pragma once

#include <sys/types.h>
#include <unistd.h>

#include <optional>
#include <string>
#include <vector>

namespace weft::bench {

using Words = std::vector<std::string>;

struct Launch {
  Words command;
  int core;
  std::optional<Words> environment{};  ///< all of it, as NAME=VALUE; by default this process's
  int input = STDIN_FILENO;
  int output = STDOUT_FILENO;
  int errors = STDERR_FILENO;
};

/// The child leads a process group. It exits with 127 if the command cannot run.
pid_t spawn(const Launch& launch);

}  // namespace weft::bench
