// Which cores the two ends run on.
#pragma once

#include <vector>

namespace weft::bench {

/// The same core for both if the process may use only one.
struct Cores {
  int client;
  int servers;
};

/// Those that the calling thread may use, so `taskset` chooses them.
std::vector<int> allowed_cores();
/// The first two of those.
Cores choose_cores();

/// Binds the calling thread, and the threads and processes that it starts. Safe after a fork.
bool pin_to(int core) noexcept;

/// Of the time that the calling thread has wanted a core, the share in which other work had it.
double contention();
inline constexpr double tolerable_contention = 0.1;

}  // namespace weft::bench
