// What a PE does while its program computes: it advances the contexts, and notices that the job has ended.
#pragma once

#include "adapters/shmem/teams.hpp"
#include "transports/background.hpp"

namespace weft::shmem {

/// The PEs form a ring, in which each watches the one before it. So a death ends them all, also under a
/// launcher that would let them run on.
class Watcher {
 public:
  Watcher(Space& space, Teams& teams) : space_(space), teams_(teams) {}

  void start();
  void stop() noexcept { thread_.stop(); }

  /// Tells the next PE that this one's going will be no death.
  void bid_farewell();

  /// Has every PE flush its streams, and exit with the status.
  [[noreturn]] void exit_globally(int status) noexcept;

 private:
  void run(std::uint64_t watched_region);
  [[noreturn]] void obey(int status) noexcept;
  std::optional<std::uint64_t> try_atomic(std::uint64_t& word, weft_atomic op, std::uint64_t operand,
                                          int pe) noexcept;

  Space& space_;
  Teams& teams_;
  Background thread_;
};

}  // namespace weft::shmem
