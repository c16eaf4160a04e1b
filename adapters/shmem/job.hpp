// This PE's part of the job, from shmem_init to shmem_finalize.
#pragma once

#include "adapters/shmem/heaps.hpp"
#include "adapters/shmem/roll.hpp"
#include "adapters/shmem/settings.hpp"
#include "adapters/shmem/watcher.hpp"

namespace weft::shmem {

class Job {
 public:
  /// Both are collective, do nothing the second time, and throw weft::Error.
  static void start();
  static void finish();
  /// Exit handlers that are older than the job run after that.
  static bool was_finished_by_exit() noexcept;

  Space& space() noexcept { return space_; }
  Teams& teams() noexcept { return teams_; }
  Heaps& heaps() noexcept { return *heaps_; }
  Watcher& watcher() noexcept { return watcher_; }

 private:
  friend Job& job();

  Job(Launcher& launcher, base::Config config);
  [[noreturn]] static void refuse();
  static void on_fork() noexcept;

  static inline std::atomic<Job*> running = nullptr;

  Space space_;
  const Roll roll_;
  Teams teams_;
  std::optional<Heaps> heaps_;  // making it is a collective, which needs the job to be running
  Watcher watcher_;
};

/// Throws weft::Error if none is running.
inline Job& job() {
  Job* const found = Job::running;
  if (found == nullptr) [[unlikely]]
    Job::refuse();
  return *found;
}

}  // namespace weft::shmem
