// Goes after the regions that have left their servers, for all the queues of a runtime.
#pragma once

#include <condition_variable>
#include <map>
#include <mutex>

#include "transports/background.hpp"
#include "transports/clock.hpp"

namespace weft::runtime {

class Region;

/// Thread-safe. Its thread starts when it first has work.
class Pursuer {
 public:
  Pursuer() = default;
  Pursuer(const Pursuer&) = delete;
  Pursuer& operator=(const Pursuer&) = delete;
  ~Pursuer();

  /// Has Region::catch_up called, no sooner than after `delay`, until that succeeds. It never waits.
  void pursue(Region& region, Clock::duration delay = {}) noexcept;
  /// Waits for a call that is under way.
  void give_up(Region& region) noexcept;

 private:
  struct Chase {
    Clock::time_point due;
    Clock::duration pause{};
  };

  void run() noexcept;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<Region*, Chase> chases_;
  const Region* current_ = nullptr;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace weft::runtime
