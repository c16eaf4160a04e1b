// Carrying the heap across a fork. `vfork`, `posix_spawn` and `system` run no handler, and so copy nothing.
#include <unistd.h>

#include <cerrno>

#include "adapters/malloc/glibc.hpp"
#include "adapters/malloc/process.hpp"

namespace weft::adapter {
namespace {

/// As in glibc, a lone thread takes no lock, so that a signal handler can fork in the middle of `malloc`.
[[gnu::tls_model("initial-exec")]] __thread bool frozen = false;

void before_fork() noexcept {
  frozen = __libc_single_threaded == 0;
  if (frozen) {
    // `fork` takes this next, and its holder may be waiting for a thread that is about to allocate.
    glibc::lock_streams();
    allocator::Roster::freeze();
    process.heap->freeze();
    if (process.pool != nullptr) process.pool->freeze();
  }
  if (process.pool == nullptr) return;
  process.pool->begin_copies();
  process.heap->each_used(PoolMemory::copy);
}

void thaw() noexcept {
  if (process.pool != nullptr) process.pool->thaw();
  process.heap->thaw();
  allocator::Roster::thaw();
}

void in_parent() noexcept {
  if (process.pool != nullptr) process.pool->drop_copies();
  if (!frozen) return;
  thaw();
  glibc::unlock_streams();
}

/// The other threads' caches stay as they are, out of use: a thread may have been halfway through a flush.
void in_child() noexcept {
  if (const char* const reason = process.pool != nullptr ? process.pool->adopt_copies() : nullptr) {
    tell("a forked child has no copy of the heap: %s; start it with posix_spawn, or free some", reason);
    ::_exit(126);
  }
  if (!frozen) return;
  thaw();
  glibc::reset_streams_lock();
}

}  // namespace

void register_fork_handlers() noexcept { glibc::register_atfork(before_fork, in_parent, in_child, nullptr); }

}  // namespace weft::adapter

extern "C" WEFT_EXPORT pid_t fork() noexcept {
  using namespace weft::adapter;
  // Parent and child would return on one stack, before any handler could part them.
  if (process.pool != nullptr && process.pool->is_leased(__builtin_frame_address(0))) {
    tell("cannot fork on a stack that came from malloc, since that is a lease; map the stack, or use --tier");
    errno = ENOTSUP;
    return -1;
  }
  return weft::glibc::fork();
}
