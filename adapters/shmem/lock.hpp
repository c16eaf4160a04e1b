// Distributed locks, granted in the order of asking. A waiting PE polls only its own memory.
#pragma once

namespace weft::shmem {

/// `lock` is symmetric, and zero at first. The threads of one PE may compete for it too.
void set_lock(long* lock);
bool try_lock(long* lock);
/// Completes the default context's operations first.
void clear_lock(long* lock);

}  // namespace weft::shmem
