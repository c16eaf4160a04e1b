// How a polling thread waits.
#pragma once

#include <sched.h>

#include "transports/clock.hpp"

namespace weft {

/// Polls at full speed, but yields once in the time of a round trip, since the peer may be waiting for this
/// very core. At last it tells the caller to sleep.
class Patience {
 public:
  explicit Patience(Clock::duration limit) noexcept : limit_(limit) {}

  /// After a poll that found work.
  void renew() noexcept { since_ = {}; }

  /// After a poll that found none. False once it is time to sleep.
  bool keep_polling(Clock::time_point now) noexcept {
    if (since_ == Clock::time_point{}) since_ = yielded_ = now;
    if (waited(now) > limit_) return false;
    if (now - yielded_ > spin) {
      sched_yield();
      yielded_ = Clock::now();
    }
    return true;
  }

  /// How long it has waited.
  Clock::duration waited(Clock::time_point now) const noexcept { return now - since_; }

 private:
  static constexpr std::chrono::microseconds spin{40};

  Clock::duration limit_;
  Clock::time_point since_{};
  Clock::time_point yielded_{};
};

}  // namespace weft
