// How a polling thread waits.
#pragma once

#include <sched.h>

#include "transports/clock.hpp"

namespace weft {

/// Spins through the time of a round trip, then lets other threads on its core run between polls, since
/// the peer may be one of them, and at last tells the caller to sleep.
class Patience {
 public:
  explicit Patience(Clock::duration limit) noexcept : limit_(limit) {}

  /// After a poll that found work.
  void renew() noexcept { since_ = {}; }

  /// After a poll that found none. False once it is time to sleep.
  bool keep_polling(Clock::time_point now) noexcept {
    if (since_ == Clock::time_point{}) since_ = now;
    if (now - since_ > limit_) return false;
    if (now - since_ > spin) sched_yield();
    return true;
  }

  /// How long it has waited.
  Clock::duration waited(Clock::time_point now) const noexcept { return now - since_; }

 private:
  static constexpr std::chrono::microseconds spin{30};

  Clock::duration limit_;
  Clock::time_point since_{};
};

}  // namespace weft
