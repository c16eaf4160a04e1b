// The heap's lock: a robust mutex, which the kernel frees when its holder dies.
#pragma once

#include <pthread.h>

#include <chrono>

#include "allocator/shared/memory.hpp"

namespace weft::allocator::shared {

/// The pauses between attempts: at first none to speak of, then sleeps of up to a millisecond.
class Backoff {
 public:
  explicit Backoff(std::chrono::nanoseconds timeout) noexcept : timeout_(timeout) {}

  /// False once the time is up.
  [[nodiscard]] bool pause();

 private:
  std::chrono::nanoseconds timeout_;
  std::chrono::steady_clock::time_point start_;
  std::chrono::microseconds sleep_{16};
  std::uint64_t attempts_ = 0;
};

class Lock {
 public:
  /// Turns zeros into the mutex. Any number of processes may, even while another holds it.
  static void prepare(const Memory& memory);

  Lock(const Memory& memory, std::chrono::nanoseconds timeout);
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock() { ::pthread_mutex_unlock(mutex_); }

  /// Whether its last holder died with it.
  bool inherited() const noexcept { return inherited_; }

 private:
  pthread_mutex_t* mutex_;
  bool inherited_ = false;
};

}  // namespace weft::allocator::shared
