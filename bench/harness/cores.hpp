// Which cores the two ends run on.
#pragma once

namespace weft::bench {

/// The same core for both if the process may use only one.
struct Cores {
  int client;
  int servers;
};

/// The first two that this process may use, so `taskset` chooses them.
Cores choose_cores();

/// Binds the calling thread, and the threads and processes that it starts. Safe after a fork.
bool pin_to(int core) noexcept;

/// Of the time that the calling thread has wanted a core, the share in which other work had it.
double contention();

}  // namespace weft::bench
