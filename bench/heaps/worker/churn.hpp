// One thread that replaces live blocks at random.
#pragma once

#include "bench/heaps/worker/blocks.hpp"

namespace weft::bench::heaps {

template <class Blocks>
class Churn {
 public:
  Churn(Blocks blocks, const Setup& setup)
      : blocks_(blocks), live_(setup.workload.live), table_(map_table(live_)) {
    for (std::size_t slot = 0; slot < live_; ++slot) {
      dice_.roll();
      table_[slot] = blocks_.make(dice_, slot);
    }
  }

  [[gnu::noinline]] void run(std::uint64_t operations) {
    const Blocks blocks = blocks_;
    const std::uint32_t live = live_;
    void** const table = table_;
    Dice dice = dice_;
    for (; operations > 0; --operations) {
      dice.roll();
      const std::size_t slot = dice.first(live);
      blocks.free(table[slot], slot);
      table[slot] = blocks.make(dice, slot);
    }
    dice_ = dice;
  }

  void resume() {}
  void pause() {}

 private:
  Blocks blocks_;
  std::uint32_t live_;
  void** table_;
  Dice dice_;
};

}  // namespace weft::bench::heaps
