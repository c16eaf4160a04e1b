// What ends a long loop early: a silent peer, or the user.
#pragma once

#include <chrono>
#include <cstdint>

namespace weft::bench {

using Clock = std::chrono::steady_clock;

/// From now on SIGINT, SIGTERM and SIGHUP make `stop_if_interrupted` throw, so that destructors clean up.
void catch_interrupts();
void stop_if_interrupted();
/// The signal that was caught, or 0.
int interruption();

/// The deadline of a polling loop. It looks at the clock so seldom that the loop is not slowed.
class Patience {
 public:
  void spend() {
    if (++polls_ % polls_per_look == 0) look();
  }

 private:
  static constexpr std::uint64_t polls_per_look = 4096;

  void look();

  std::uint64_t polls_ = 0;
  Clock::time_point since_;
};

}  // namespace weft::bench
