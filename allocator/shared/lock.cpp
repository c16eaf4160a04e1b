#include "allocator/shared/lock.hpp"

#include <algorithm>
#include <thread>

namespace weft::allocator::shared {
namespace {

constexpr std::uint64_t lock_at = offsetof(Header, lock);
static_assert(sizeof(pthread_mutex_t) <= sizeof(Header::lock));

// pthread_mutex_init would reset a mutex that a faster opener already holds. All that it leaves besides
// zeros is the kind, which glibc never changes afterwards, so storing that alone is safe at any time.
int robust_kind() {
  pthread_mutexattr_t attributes;
  ::pthread_mutexattr_init(&attributes);
  ::pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  ::pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_t model;
  const int error = ::pthread_mutex_init(&model, &attributes);
  ::pthread_mutexattr_destroy(&attributes);
  if (error != 0) base::fail_system("make a robust mutex", error);
  const int kind = model.__data.__kind;
  ::pthread_mutex_destroy(&model);
  return kind;
}

pthread_mutex_t* mutex_in(const Memory& memory) noexcept {
  return reinterpret_cast<pthread_mutex_t*>(memory.at(lock_at));
}

}  // namespace

bool Backoff::pause() {
  constexpr std::uint64_t burst = 32;
  const auto now = std::chrono::steady_clock::now();
  if (attempts_ == 0) start_ = now;
  if (++attempts_ % burst != 0) return true;
  if (now - start_ >= timeout_) return false;
  std::this_thread::sleep_for(sleep_);
  sleep_ = std::min(2 * sleep_, std::chrono::microseconds(1000));
  return true;
}

void Lock::prepare(const Memory& memory) {
  int none = 0;
  std::atomic_ref(mutex_in(memory)->__data.__kind).compare_exchange_strong(none, robust_kind());
}

// Waiters poll, and leave no trace in the mutex. One that slept in the kernel could be killed after being
// woken, and take with it the wake-up that the others need.
Lock::Lock(const Memory& memory, std::chrono::nanoseconds timeout) : mutex_(mutex_in(memory)) {
  static const int kind = robust_kind();
  require(std::atomic_ref(mutex_->__data.__kind) == kind, "the lock is not a robust mutex", lock_at);
  int result = 0;
  for (Backoff backoff(timeout); (result = ::pthread_mutex_trylock(mutex_)) == EBUSY;) {
    if (backoff.pause()) continue;
    base::fail(Errc::timed_out,
               "the shared heap has been locked for {}: its holder is alive, but stopped or slow; resume it, "
               "kill it, or raise WEFT_TIMEOUT",
               base::format_duration(timeout));
  }
  inherited_ = result == EOWNERDEAD;
  require(result == 0 || inherited_, "the lock cannot be taken", lock_at);
  // At once, because the log and not the mutex says what is left to repair.
  if (inherited_) ::pthread_mutex_consistent(mutex_);
}

}  // namespace weft::allocator::shared
