// Waiting for another PE to write to this one's memory, which wakes nobody.
#pragma once

#include <utility>

#include "transports/patience.hpp"

namespace weft::shmem {

/// Advances the PE's contexts meanwhile. It spins, then yields, and at last takes ever longer naps.
class Waiter {
 public:
  /// After a look that found nothing.
  void pause();
  /// True once in each second of waiting.
  bool is_long() noexcept { return std::exchange(long_, false); }

 private:
  bool long_ = false;
  Clock::duration next_long_ = std::chrono::seconds(1);
  unsigned looks_ = 0;
  Patience patience_{std::chrono::milliseconds(2)};
};

template <class Done>
void await(Done done) {
  for (Waiter waiter; !done();) waiter.pause();
}

/// After a test that has failed, and that the program is likely to repeat.
void give_way();
/// After a read that changed nothing. It gives way if the program seems to be polling that word.
void note_look(const void* word);

}  // namespace weft::shmem
