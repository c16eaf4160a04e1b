// How long a peer has kept a queue waiting.
#pragma once

#include "transports/clock.hpp"

namespace weft::link {

class Silence {
 public:
  /// When the peer is heard, or the wait begins. It does not read the clock.
  void restart() noexcept {
    last_look_ = {};
    length_ = {};
  }

  /// Time in which the caller was away counts for little, since the peer may have needed it to move on.
  bool has_lasted(Clock::duration timeout) noexcept {
    const Clock::time_point now = Clock::now();
    if (last_look_ != Clock::time_point{}) length_ += std::min(now - last_look_, timeout / 4);
    last_look_ = now;
    return length_ >= timeout;
  }

  /// With no descriptor to wake it, a caller looks again after a small share of the time that it has waited.
  Clock::duration tick() const noexcept {
    return std::clamp<Clock::duration>(length_ / 16, std::chrono::microseconds(50),
                                       std::chrono::milliseconds(4));
  }

 private:
  Clock::duration length_{};
  Clock::time_point last_look_{};
};

}  // namespace weft::link
