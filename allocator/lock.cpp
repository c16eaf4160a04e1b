#include "allocator/lock.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

namespace weft::allocator {
namespace {

/// A few microseconds: longer than a refill, and about what sleeping and waking would cost.
constexpr int spins = 200;

void relax() noexcept {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

void futex(void* word, int operation, std::uint32_t value) noexcept {
  const int saved = errno;
  ::syscall(SYS_futex, word, operation, value, nullptr);
  errno = saved;
}

}  // namespace

void Lock::wait() noexcept {
  for (int spin = 0; spin < spins; ++spin) {
    relax();
    if (try_lock()) return;
  }
  while (state_.exchange(awaited) != open) futex(&state_, FUTEX_WAIT_PRIVATE, awaited);
}

void Lock::wake() noexcept { futex(&state_, FUTEX_WAKE_PRIVATE, 1); }

}  // namespace weft::allocator
