// A `weft job --hold`, which keeps a job's regions for as long as this process has its stdin open.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <string>
#include <utility>
#include <vector>

#include "base/fd.hpp"

namespace weft::slurm {

/// What Slurm sends to every process of a job, and a user to a batch script.
inline constexpr int job_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};

class HeldJob {
 public:
  using Variables = std::vector<std::pair<std::string, std::string>>;

  /// Returns when the regions are ready. Throws std::runtime_error, after the command has told its reason.
  HeldJob(std::vector<std::string> command, char* const* environment);
  HeldJob(const HeldJob&) = delete;
  HeldJob& operator=(const HeldJob&) = delete;
  ~HeldJob() { end(); }

  /// For the job's tasks.
  const Variables& variables() const noexcept { return variables_; }

  /// So that earlier outputs are kept.
  void note_failure() const noexcept;
  /// Waits for stage-out, and returns whether all went well.
  bool end() noexcept;
  /// In a forked child, which has no part in it.
  void disown() noexcept;

 private:
  void read_variables(const base::Fd& output);

  pid_t pid_ = -1;
  base::Fd lifeline_;
  Variables variables_;
};

}  // namespace weft::slurm
